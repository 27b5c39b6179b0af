"""From what the model wrote to a sentence with its tags, placeholders and lines again."""

from typing import NamedTuple

from t2t_repro.documents.alignment import Alignment
from t2t_repro.documents.doubts import Doubt, signs
from t2t_repro.documents.parts import Output, Part, Role, escaping, markup_of
from t2t_repro.documents.phrases import Phrase
from t2t_repro.documents.sentence import Sentence
from t2t_repro.documents.tags import placed_tags
from t2t_repro.documents.verbatim import IN_ORDER
from t2t_repro.documents.wrapping import placed_breaks

SPACES = (Role.SPACE, Role.WRAP, Role.BREAK)


class Translation(NamedTuple):
    output: Output
    doubts: list[Doubt]
    source: str  # as the model read it
    target: str  # and wrote it


def restored(
    sentence: Sentence, target: str, alignment: Alignment | None, faults: list[tuple[str, str]]
) -> Translation:
    """`target` has each stand-in once. `faults` are the kinds and messages of doubts so far."""
    output: Output
    if target == sentence.text:
        output = sentence.parts
    elif sentence.marks or sentence.stand_ins:
        woven = _woven(sentence, target, alignment or Alignment(sentence.text, target))
        if (output := _in_order(sentence, woven)) != woven:
            faults = [
                *faults,
                ("placeholder", "placeholders without names had to keep their order"),
            ]
    else:
        output = [target]
    doubts = [
        Doubt(sentence.line, kind, message, shown(sentence.parts), shown(output))
        for kind, message in [*faults, *signs(sentence.text, target)]
    ]
    return Translation(output, doubts, sentence.text, target)


def shown(output: Output) -> str:
    """On one line, for a message."""
    pieces = [x.text if isinstance(x, Part) and x.role in SPACES else x for x in output]
    return " ".join(escaping(str)(pieces).split())


def _woven(sentence: Sentence, target: str, alignment: Alignment) -> list[Part | str]:
    tags = placed_tags(sentence, alignment)
    events = [
        (at, part, int(part.role in SPACES and target[at : at + 1] == " "))  # what it replaces
        for at, part in [*tags, *placed_breaks(sentence, target, tags)]
    ]
    # A no-break space stays only where there is a space.
    events = [(at, part, size) for at, part, size in events if size or part.text in ("", " ")]
    for name, (_, part) in sentence.stand_ins.items():
        [(at, end), *_] = Phrase(name, 0, 0, False).find(target) or [(len(target), len(target))]
        events.append((at, part, end - at))
    output: list[Part | str] = []
    done = 0
    for at, part, size in sorted(events, key=lambda event: event[0]):
        output += [target[done:at], part]
        done = max(done, at + size)
    return [piece for piece in [*output, target[done:]] if piece]


def _in_order(sentence: Sentence, output: list[Part | str]) -> list[Part | str]:
    """A program fills in `%s` and `{}` from left to right, wherever the model would put them."""
    placed = [*sentence.marks, *sentence.stand_ins.values()]
    wanted = [part for _, part in sorted(placed, key=lambda x: x[0]) if _is_positional(part)]
    if len(wanted) < 2 or markup_of(wanted) == escaping(str)([*filter(_is_positional, output)]):
        return output
    remaining = iter(wanted)
    return [next(remaining) if _is_positional(piece) else piece for piece in output]


def _is_positional(piece: Part | str) -> bool:
    moves_alone = isinstance(piece, Part) and piece.role in (Role.WORD, Role.EMPTY, Role.SPACE)
    return isinstance(piece, Part) and moves_alone and bool(IN_ORDER.search(piece.markup))
