"""tensor2tensor's vocabulary, one with tags, and reading a file of any kind."""

import functools
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from t2t_repro.base.errors import UserError
from t2t_repro.text.characters import CharacterVocabulary
from t2t_repro.text.mapped import MappedVocabulary
from t2t_repro.text.vocabulary import (
    Direction,
    Prompt,
    SentencePieceVocabulary,
    Shared,
    Vocabulary,
    split_tag,
)

RUN = re.compile(r"[^\W_]+|[\W_]+")  # letters and numbers, or everything else
LETTER_OR_NUMBER = re.compile(r"[^\W_]")
ESCAPE = re.compile(r"\\(u|\\|[0-9]+;)")
ESCAPING_CHARACTERS = "\\_u;0123456789"
IMPOSSIBLE_CHARACTER = "\u3013"
RUNS_REMEMBERED = 200_000
BREAKS = re.compile("[\0\t-\r\x1c-\x1e\x85\u2028\u2029]")

TAG = re.compile(r"<[\w.:-]{1,40}>|>>[\w.:-]{1,40}<<")


class SubwordVocabulary(Shared):
    kind = "subwords"
    splits_at_spaces = False

    def __init__(self, content: bytes) -> None:
        self.symbols: dict[str, int] = {}
        self._content = content
        lines = content.decode("utf-8-sig").rstrip().split("\n")
        self._entries = [_unquoted(line.rstrip()) for line in lines]
        self._ids = {entry: number for number, entry in enumerate(self._entries) if entry}
        self._longest = max(map(len, self._entries))
        self._alphabet = {*"".join(self._entries), *ESCAPING_CHARACTERS}
        self._encode_run = functools.lru_cache(RUNS_REMEMBERED)(self._segment)

    @classmethod
    def read(cls, path: Path) -> "SubwordVocabulary":
        try:
            vocabulary = cls(path.read_bytes())
        except UnicodeDecodeError:
            raise UserError(f"{path} is not UTF-8, so it is not a .subwords vocabulary.") from None
        if [entry.rstrip("_") for entry in vocabulary._entries[:2]] != ["<pad>", "<EOS>"]:
            raise UserError(f"{path} is not a .subwords vocabulary, which begins <pad>, <EOS>.")
        return vocabulary

    def __len__(self) -> int:
        return len(self._entries)

    def encode_exactly(self, text: str) -> list[int]:
        runs = RUN.findall(text)
        kept = (run for n, run in enumerate(runs) if run != " " or n in (0, len(runs) - 1))
        return [number for run in kept for number in self._encode_run(run)]

    def decode_exactly(self, ids: Sequence[int]) -> str:
        joined = "".join(self._entries[number] for number in ids if 0 <= number < len(self))
        text, after_word = [], False
        for run in (ESCAPE.sub(_unescaped, piece) for piece in joined.split("_") if piece):
            is_word = bool(LETTER_OR_NUMBER.match(run))
            text.append(f" {run}" if is_word and after_word else run)
            after_word = is_word
        return "".join(text)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Its commands strip each line first."""
        return [self.encode_exactly(text.strip()) for text in texts]

    def decode(self, ids: Sequence[int]) -> str:
        return BREAKS.sub(" ", self.decode_exactly(ids)).strip()

    def pieces(self) -> list[str]:
        """An entry that the file repeats gets its id after it."""
        entries = enumerate(self._entries)
        return [e if self._ids.get(e) == number else f"{e}_{number}" for number, e in entries]

    def to_bytes(self) -> bytes:
        return self._content

    def _segment(self, run: str) -> tuple[int, ...]:
        escaped = run.replace("\\", "\\\\").replace("_", "\\u")
        spelt = (c if c in self._alphabet and c != "\n" else f"\\{ord(c)};" for c in escaped)
        return tuple(self._longest_matches("".join(spelt) + "_"))

    def _longest_matches(self, text: str) -> Iterator[int]:
        start = 0
        while start < len(text):
            ends = range(min(start + self._longest, len(text)), start, -1)
            if not (end := next((e for e in ends if text[start:e] in self._ids), 0)):
                raise UserError(f"the .subwords vocabulary lacks {text[start]!r}. Is it cut short?")
            yield self._ids[text[start:end]]
            start = end


def _unquoted(line: str) -> str:
    return line[1:-1] if line[:1] in "'\"" and line[:1] == line[-1:] else line


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1] in "u\\":
        return "_" if escape[1] == "u" else "\\"
    digits = escape[1][:-1].lstrip("0") or "0"
    code = int(digits[:8])
    is_possible = code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF  # UTF-8 has no surrogates
    return chr(code) if is_possible else IMPOSSIBLE_CHARACTER


@functools.lru_cache(maxsize=2)  # a command asks several times, and a large one takes a second
def load_vocabulary(kind: str, content: bytes) -> Vocabulary:
    for known in (
        SentencePieceVocabulary,
        CharacterVocabulary,
        SubwordVocabulary,
        MappedVocabulary,
    ):
        if kind == known.kind:
            return known(content)
    raise UserError(f"a vocabulary of the kind {kind!r:.40} needs a later t2t-repro.")


def sentencepiece_models(vocabulary: Vocabulary) -> dict[str, bytes]:
    """The `source`'s and the `target`'s, if it has any."""
    if isinstance(vocabulary, MappedVocabulary):
        both = {"source": vocabulary.source, "target": vocabulary.target}
        return {name: side.model for name, side in both.items() if side.cutter == "sentencepiece"}
    sides = ("source", "target") if vocabulary.kind == "sentencepiece" else ()
    return dict.fromkeys(sides, vocabulary.to_bytes())


def spelt(name: str) -> str:
    """A bare word gets brackets, so that no ordinary text is taken for it. Blank is no tag."""
    name = name.strip()
    tag = name if name.startswith(("<", ">")) or not name else f"<{name}>"
    if tag and not TAG.fullmatch(tag):
        raise UserError(f"a tag is one short word, as fr or <2fr>, not {name!r:.60}.")
    return tag


def ids_of(tags: Iterable[str], vocabulary: Vocabulary) -> dict[str, int]:
    """A published model's vocabulary has none: there a tag stands for a direction's prompt."""
    if isinstance(vocabulary, MappedVocabulary):
        return {}
    found = {tag: vocabulary.encode([tag])[0] for tag in tags if tag}
    if lacking := [tag for tag, ids in found.items() if len(ids) != 1]:
        raise UserError(
            f"the vocabulary was learned without the tag {lacking[0]}, which must be one piece. "
            "Leave out the tag, or learn a new vocabulary."
        )
    return {tag: ids[0] for tag, ids in found.items()}


class TaggedVocabulary:
    """A source that does not begin with one of the `tags` gets the `usual` one, if there is any."""

    splits_at_spaces = False

    def __init__(self, plain: Vocabulary, tags: dict[str, list[str]], usual: str) -> None:
        self.kind, self.symbols, self._plain = plain.kind, plain.symbols, plain
        self.source, self.target = plain.source, plain.target
        self.tags, self._directions, self._usual = ids_of(tags, plain), tags, usual
        self.prefix: Sequence[int] = [self.tags[usual]] if usual else []

    def __len__(self) -> int:
        return len(self._plain)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self._plain.encode(texts)
        return list(map(self._tagged, encoded))

    def decode(self, ids: Sequence[int]) -> str:
        return self._plain.decode(ids)

    def pieces(self) -> list[str]:
        return self._plain.pieces()

    def to_bytes(self) -> bytes:
        return self._plain.to_bytes()

    def prompt(self, text: str, languages: Direction = None) -> tuple[Prompt, str]:
        given, text = split_tag(self.tags, text)
        choices = (
            t
            for t in (self._usual, *self._directions)
            if self._directions.get(t) == [*(languages or ())]
        )
        tag = given or next(choices, self._usual)
        return Prompt([self.tags[tag]] if tag else [], (), given), text

    def _tagged(self, ids: list[int]) -> list[int]:
        """A tag alone is a blank line."""
        if ids and ids[0] in self.tags.values():
            return ids if ids[1:] else []
        return ids and [*self.prefix, *ids]


def tags_of(vocabulary: Vocabulary) -> dict[str, int]:
    return vocabulary.tags if isinstance(vocabulary, TaggedVocabulary) else {}
