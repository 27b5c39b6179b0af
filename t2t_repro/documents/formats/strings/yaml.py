"""YAML, as Rails and Symfony keep their strings. Anchors, comments and other types stay."""

import dataclasses
import json
import re

import yaml

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.strings import json as json_strings, messages
from t2t_repro.documents.formats.strings.trees import Edit, Member, Messages, edited
from t2t_repro.documents.parts import (
    MAX_DEPTH,
    Malformed,
    Output,
    Segment,
    Skeleton,
    escaping,
    plain,
    too_deep,
)
from t2t_repro.text.languages import is_code, language_code

PROPERTIES = re.compile(r"(?:[&!]\S*+\s++)*+")
SYMBOLS = re.compile(r"(?<=: )\[(?: *:\w+ *,?)++ *\](?= *(#|\r?$))", re.MULTILINE)  # of Ruby
STRING = "tag:yaml.org,2002:str"
RESOLVER = yaml.resolver.Resolver()
UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
IS_PLAIN = re.compile(r"(?![yYnN]\Z)[^\W\d_](?:[^:#]|:(?=\S)|(?<=\S)#)*+")


def parse(text: str, languages: Languages | None) -> Skeleton:
    def read(member: Member, key: str, number: str) -> Skeleton:
        source = text[slice(*member.span)]
        if source.startswith(("|", ">")):
            head, newline, body = source.partition("\n")
            write = escaping(lambda own: " ".join(own.split("\n")))
            segment = messages.segment_of([plain(body)], member.line + 1, key, write, number)
            return [head + newline, dataclasses.replace(segment, has_lines=False)]
        content = _escaped(member.text or "")
        inner = json_strings.message(content, member.line, key, number, languages, _escaped)
        return [_in_its_style(inner, source, content, member.separator.startswith(","))]

    reader, edits = Messages(text, languages, read), list[Edit]()
    for document in _documents(text):
        members = document.children
        if len(members) == 1 and members[0].children and is_code(root := members[0].key):
            if languages and language_code(root) == language_code(languages[0]):  # as in Rails
                start = text.index(root, members[0].start)
                name = json.dumps(languages[1]) if languages[1] == "no" else languages[1]
                is_quoted = start > members[0].start
                edits.append(Edit(start, start + len(root), [languages[1] if is_quoted else name]))
            members = members[0].children
        edits += reader.edits(members)
    return edited(text, edits)


def _escaped(text: str) -> str:
    """As between double quotes."""
    written = json.dumps(text, ensure_ascii=False)[1:-1]
    return UNPRINTABLE.sub(lambda found: messages.in_ascii(found[0]), written)


def _in_its_style(inner: Segment, source: str, content: str, in_flow: bool) -> Segment:
    """It gets double quotes if it would be read otherwise without them."""

    def write(output: Output) -> str:
        if (written := inner.write(output)) == content:
            return source
        value = json.loads(f'"{written}"')
        if not value.isprintable() or source.startswith('"'):
            return f'"{written}"'
        if source.startswith("'"):
            return "'{}'".format(value.replace("'", "''"))
        is_plain = IS_PLAIN.fullmatch(value) and value == value.strip() and _is_string(value)
        return value if is_plain and not in_flow else f'"{written}"'

    return dataclasses.replace(inner, write=write)


def _is_string(plain_scalar: str) -> bool:
    """`:day` is a symbol in Ruby. In brackets PyYAML refuses one, so there it is `.day`."""
    kind = RESOLVER.resolve(yaml.ScalarNode, plain_scalar, (True, False))
    return kind == STRING and not re.fullmatch(r"[:.][\w.]+", plain_scalar)


def _documents(text: str) -> list[Member]:
    """From the parser's events, so that no alias is followed and nothing is constructed."""
    root = Member("", 0, 0, 1, (0, 0))
    newline = "\r\n" if "\r\n" in text else "\n"
    opened, key = [(root, False, False)], None  # with whether it is a mapping, and in brackets
    try:
        for event in yaml.parse(
            SYMBOLS.sub(lambda own: own[0].replace(":", "."), text), yaml.SafeLoader
        ):
            if isinstance(event, yaml.CollectionEndEvent):
                opened.pop()
            elif isinstance(event, yaml.NodeEvent):
                parent, is_mapping, in_flow = opened[-1]
                if is_mapping and not key:
                    if isinstance(key := event, yaml.CollectionStartEvent):
                        raise Malformed(event.start_mark.line + 1, "a key must be a string")
                    continue
                parent.children.append(member := _member(text, key, event, len(parent.children)))
                margin = newline + " " * (key or event).start_mark.column
                member.separator, key = ", " if in_flow else margin, None
                if isinstance(event, yaml.CollectionStartEvent):
                    is_mapping = isinstance(event, yaml.MappingStartEvent)
                    opened.append((member, is_mapping, bool(event.flow_style)))
                if len(opened) > MAX_DEPTH:
                    raise too_deep(member.line)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Malformed(line, f"this is not YAML ({error.problem})") from None
    except (OverflowError, ValueError):
        raise Malformed(1, "an escape in this YAML is no character") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Malformed(line, "YAML does not allow this control character") from None
    return root.children


def _member(text: str, key: yaml.NodeEvent | None, value: yaml.NodeEvent, place: int) -> Member:
    start, end = value.start_mark.index, value.end_mark.index
    name = getattr(key, "value", "<<") if key else str(place)
    member = Member(
        name, (key or value).start_mark.index, end, value.start_mark.line + 1, (start, end)
    )
    if not isinstance(value, yaml.ScalarEvent) or value.tag not in (None, "!", STRING):
        return member
    if value.value.strip() and (value.style or _is_string(value.value)):
        start += len((PROPERTIES.match(text, start) or [""])[0])
        member.end = start + len(text[start:end].rstrip())
        member.text, member.span = value.value, (start, member.end)
    return member
