"""A translation as Markdown, which has the same emphasis and links as its source, and no more."""

import re

import pyromark

from t2t_repro.documents.parts import Output, Part, Role

_ON = pyromark.Options
OPTIONS = _ON.ENABLE_TABLES | _ON.ENABLE_STRIKETHROUGH | _ON.ENABLE_TASKLISTS | _ON.ENABLE_GFM
OPTIONS |= _ON.ENABLE_FOOTNOTES | _ON.ENABLE_MATH | _ON.ENABLE_HEADING_ATTRIBUTES
EMPHASES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
SPECIAL = re.compile(r"[\\`*_\[\]<|~{]|&(?=#?\w+;)|(?<!\S)#|\$(?!\d|\s)")
STARTS_BLOCK = re.compile(r"^\s*(?:\d{1,9}(?=[.)](?:\s|$))|(?=[-+=>:]))")


def write(output: Output) -> str:
    text = _spelt(output, as_html=False)
    tags = [x for x in output if isinstance(x, Part) and x.role is Role.OPEN and x.name in EMPHASES]
    if not tags or str not in map(type, output):
        return text
    # `**"this"**` is emphasis between spaces, but not between letters.
    alone = [
        " " if isinstance(x, Part) and x.role in (Role.WRAP, Role.BREAK) else x for x in output
    ]
    events = pyromark.events(_spelt(alone, as_html=False), options=OPTIONS)
    found = [name for event in events for name in EMPHASES if event == {"Start": name}]
    return text if found == [tag.name for tag in tags] else _spelt(output, as_html=True)


def _spelt(output: Output, as_html: bool) -> str:
    is_changed, text, opened = str in map(type, output), "", list[Part]()
    starts_line = True
    for piece in output:
        if isinstance(piece, str):
            escaped = SPECIAL.sub(r"\\\g<0>", piece)
            text += STARTS_BLOCK.sub(r"\g<0>\\", escaped) if starts_line else escaped
        elif as_html and piece.name in EMPHASES:
            text += f"<{'/' * (piece.role is Role.CLOSE)}{EMPHASES[piece.name]}>"
        else:
            markup = piece.markup
            if piece.name in ("Link", "Image") and piece.role is Role.OPEN:
                opened.append(piece)
            elif piece.name in ("Link", "Image") and (label := opened.pop().label) and is_changed:
                markup = f"][{label}]"
            if is_changed and piece.role is not Role.TEXT and text[-1:] + markup[:1] == "![":
                text = text[:-1].removesuffix("\\") + "\\!"  # or the link would be an image
            text += markup
        starts_line = isinstance(piece, Part) and piece.role in (Role.WRAP, Role.BREAK)
    return text
