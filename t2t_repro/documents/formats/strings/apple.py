"""Apple's `.strings`."""

import re

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.strings import messages
from t2t_repro.documents.formats.strings.trees import Edit, edited
from t2t_repro.documents.parts import Malformed, Skeleton, escaping

GAP = r"(?:\s++|//[^\n]*+|/\*(?:(?!\*/).)*+\*/)*+"
CONTENT = r'(?:[^"\\]++|\\.)*+'
ENTRY = re.compile(
    rf'{GAP}(?:(?P<key>"{CONTENT}"|[\w.$:/-]++){GAP}'
    rf'(?:={GAP}(?:"(?P<value>{CONTENT})"|[\w.$:/-]++){GAP})?;|\Z)',
    re.DOTALL,
)
SPELLINGS = str.maketrans(messages.SPELLINGS | {'"': '\\"'})


def parse(text: str, languages: Languages | None) -> Skeleton:
    write = escaping(lambda own: own.translate(SPELLINGS))
    edits, line, at = [], 1, 0
    while at < len(text):
        if not (entry := ENTRY.match(text, at)):
            line += (re.compile(GAP, re.DOTALL).match(text, at) or [""])[0].count("\n")
            raise Malformed(line, 'an entry must be as in "key" = "value";')
        if value := entry["value"]:
            own = line + text.count("\n", at, entry.start("value"))
            about = messages.parts_of(value), own, entry["key"].strip('"'), write
            segment = messages.segment_of(*about, doubled=messages.percent_in(value))
            edits.append(Edit(*entry.span("value"), [segment]))
        line, at = line + entry[0].count("\n"), entry.end()
    return edited(text, edits)
