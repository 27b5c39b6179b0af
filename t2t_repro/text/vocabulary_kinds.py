"""Other kinds of vocabulary: other toolkits', and one with tags. And reading a file of any kind."""

import base64
import functools
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import sentencepiece

from t2t_repro.base.errors import UserError
from t2t_repro.text.vocabulary import (
    EOS_ID,
    SentencePieceVocabulary,
    Shared,
    Vocabulary,
    on_one_line,
)

UNKNOWN = "<unk>"
TARGET_TAG = re.compile(r">>(.+)<<")  # Marian's, for the language to write
NOT_TEXT = re.compile(r"<(pad|/?s|unk|extra_id_\d+|unused_\d+)>")

RUN = re.compile(r"[^\W_]+|[\W_]+")  # letters and numbers, or everything else
LETTER_OR_NUMBER = re.compile(r"[^\W_]")
ESCAPE = re.compile(r"\\(u|\\|[0-9]+;)")
ESCAPING_CHARACTERS = "\\_u;0123456789"
IMPOSSIBLE_CHARACTER = "\u3013"
RUNS_REMEMBERED = 200_000
BREAKS = re.compile("[\0\t-\r\x1c-\x1e\x85\u2028\u2029]")

TAG = re.compile(r"<[\w.:-]{1,40}>|>>[\w.:-]{1,40}<<")


def target_tags(pieces: Iterable[str]) -> dict[str, str]:
    """Those among the pieces, by the language that each names."""
    return {match[1]: match[0] for match in map(TARGET_TAG.fullmatch, pieces) if match}


class MappedSide:
    splits_at_spaces = False

    def __init__(self, model: bytes, pieces: Sequence[str]) -> None:
        self.model, self._pieces = model, list(pieces)
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.ids = {piece: number for number, piece in enumerate(pieces) if number > EOS_ID}
        self.unknown = self.ids[UNKNOWN]

    def __len__(self) -> int:
        return len(self._pieces)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.numbered(self.processor.encode(text, out_type=str)) for text in texts]

    def numbered(self, pieces: Sequence[str]) -> list[int]:
        return [self.ids.get(piece, self.unknown) for piece in pieces]

    def unknown_pieces(self, text: str) -> list[str]:
        """The parts of the text that it has no id for."""
        pieces = self.processor.encode(text, out_type=str)
        return [piece.strip("▁") or " " for piece in pieces if piece not in self.ids]

    def decode(self, ids: Sequence[int], unknown: str = "") -> str:
        spellings = (unknown.encode() if i == self.unknown else self.spelling(i) for i in ids)
        return on_one_line(b"".join(spellings).decode(errors="replace"))

    def keeps_its_numbers(self) -> bool:
        """Whether SentencePiece's own ids are the model's, as in T5."""
        own = self.processor.id_to_piece(list(range(self.processor.vocab_size())))
        return own == self._pieces[: len(own)]

    def spelling(self, number: int) -> bytes:
        piece = self._pieces[number]
        if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", piece):
            return bytes.fromhex(byte[1])
        return b"" if NOT_TEXT.fullmatch(piece) else piece.replace("▁", " ").encode()

    def pieces(self) -> list[str]:
        return self._pieces


class MappedVocabulary:
    """A published model's: on each side, SentencePiece cuts and a list numbers."""

    kind = "mapped"
    splits_at_spaces = False
    source: Any
    target: Any

    def __init__(self, content: bytes) -> None:
        self._content, fields = content, json.loads(content)
        self.source, self.target = (
            MappedSide(base64.b64decode(side["sentencepiece"]), side["pieces"])
            for side in (fields["source"], fields["target"])
        )
        self.prefix: Sequence[int] = self.source.numbered(fields["prefix"])
        self.symbols: dict[str, int] = {}

    @classmethod
    def of(
        cls, source: MappedSide, target: MappedSide, tag: list[str], text: str | None
    ) -> "MappedVocabulary":
        """The prefix is the tag, which is not cut into pieces, and then any text."""
        prefix = tag + source.processor.encode(text or "", out_type=str)
        sides = {
            name: {"sentencepiece": base64.b64encode(side.model).decode(), "pieces": side.pieces()}
            for name, side in (("source", source), ("target", target))
        }
        return cls(json.dumps({"prefix": prefix, **sides}).encode())

    def with_prefix(self, pieces: list[str]) -> "MappedVocabulary":
        return MappedVocabulary(json.dumps(json.loads(self._content) | {"prefix": pieces}).encode())

    def __len__(self) -> int:
        return len(self.target)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [ids and [*self.prefix, *ids] for ids in self.source.encode(texts)]

    def decode(self, ids: Sequence[int]) -> str:
        return self.target.decode(ids)

    def pieces(self) -> list[str]:
        return self.target.pieces()

    def to_bytes(self) -> bytes:
        return self._content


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


def load_vocabulary(kind: str, content: bytes) -> Vocabulary:
    for known in (SentencePieceVocabulary, SubwordVocabulary, MappedVocabulary):
        if kind == known.kind:
            return known(content)
    raise UserError(f"a vocabulary of the kind {kind!r:.40} needs a later t2t-repro.")


def sentencepiece_models(vocabulary: Vocabulary) -> dict[str, bytes]:
    """The `source`'s and the `target`'s, if it has any."""
    if isinstance(vocabulary, MappedVocabulary):
        return {"source": vocabulary.source.model, "target": vocabulary.target.model}
    sides = () if vocabulary.kind == "subwords" else ("source", "target")
    return dict.fromkeys(sides, vocabulary.to_bytes())


def spelt(name: str) -> str:
    """A bare word gets brackets, so that no ordinary text is taken for it. Blank is no tag."""
    name = name.strip()
    tag = name if name.startswith(("<", ">")) or not name else f"<{name}>"
    if tag and not TAG.fullmatch(tag):
        raise UserError(f"a tag is one short word, as fr or <2fr>, not {name!r:.60}.")
    return tag


def ids_of(tags: Iterable[str], vocabulary: Vocabulary) -> dict[str, int]:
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

    def __init__(self, plain: Vocabulary, tags: Iterable[str], usual: str) -> None:
        self.kind, self.symbols, self._plain = plain.kind, plain.symbols, plain
        self.source, self.target = plain.source, plain.target
        self.tags = ids_of(tags, plain)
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

    def _tagged(self, ids: list[int]) -> list[int]:
        """A tag alone is a blank line."""
        if ids and ids[0] in self.tags.values():
            return ids if ids[1:] else []
        return ids and [*self.prefix, *ids]


def tags_of(vocabulary: Vocabulary) -> dict[str, int]:
    return vocabulary.tags if isinstance(vocabulary, TaggedVocabulary) else {}


def split_tag(tags: Iterable[str], source: str) -> tuple[str, str]:
    """The tag that a source begins with, if any, and the rest."""
    for tag in tags:
        if source.lstrip().startswith(tag):
            return tag, source.lstrip().removeprefix(tag).lstrip()
    return "", source
