"""A published model's vocabulary. Its own tokeniser cuts the text, and a list numbers it."""

import base64
import copy
import dataclasses
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import sentencepiece

from t2t_repro.base.errors import UserError
from t2t_repro.text.directions import Directions
from t2t_repro.text.vocabulary import EOS_ID, Direction, Prompt, on_one_line, split_tag

UNKNOWN = "<unk>"
TARGET_TAG = re.compile(r">>(.+)<<")  # Marian's, for the language to write
NOT_TEXT = re.compile(r"▁?<(pad|/?s|unk|mask|extra_id_\d+|unused_\d+)>")
# Byte-level BPE writes a byte as the character of its number, or if that is not visible, as one
# from 256 on.
VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTES = {byte: byte for byte in VISIBLE} | dict(enumerate(sorted({*range(256)} - {*VISIBLE}), 256))


def target_tags(pieces: Iterable[str]) -> dict[str, str]:
    """Those among the pieces, by the language that each names."""
    return {match[1]: match[0] for match in map(TARGET_TAG.fullmatch, pieces) if match}


class MappedSide:
    """`model` is SentencePiece's. The `tags` are among the pieces, and are not text."""

    splits_at_spaces, cutter = False, "sentencepiece"

    def __init__(self, model: bytes, pieces: Sequence[str], tags: Iterable[str] = ()) -> None:
        self.model, self._pieces, self.tags = model, list(pieces), dict.fromkeys(tags)
        self.processor = self._load()
        self.ids = {piece: number for number, piece in enumerate(pieces) if number > EOS_ID}
        self.unknown = self.ids[UNKNOWN]

    def _load(self) -> Any:
        return sentencepiece.SentencePieceProcessor(model_proto=self.model)

    def __len__(self) -> int:
        return len(self._pieces)

    def cut(self, text: str) -> list[str]:
        return self.processor.encode(text, out_type=str)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.numbered(self.cut(text)) for text in texts]

    def numbered(self, pieces: Sequence[str]) -> list[int]:
        return [self.ids.get(piece, self.unknown) for piece in pieces]

    def unknown_pieces(self, text: str) -> list[str]:
        """The parts of the text that it has no id for."""
        lacking = (p for p in self.cut(text) if self.ids.get(p, self.unknown) == self.unknown)
        return [piece.strip("▁") or " " for piece in lacking]

    def decode(self, ids: Sequence[int], unknown: str = "") -> str:
        spellings = (unknown.encode() if i == self.unknown else self.spelling(i) for i in ids)
        return on_one_line(b"".join(spellings).decode(errors="replace"))

    def spelling(self, number: int) -> bytes:
        piece = self._pieces[number]
        return b"" if piece in self.tags or NOT_TEXT.fullmatch(piece) else self._bytes(piece)

    def _bytes(self, piece: str) -> bytes:
        if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", piece):
            return bytes.fromhex(byte[1])
        return piece.replace("▁", " ").encode()

    def pieces(self) -> list[str]:
        return self._pieces

    def fields(self) -> dict[str, Any]:
        fields = {self.cutter: base64.b64encode(self.model).decode(), "pieces": self._pieces}
        return fields | ({"tags": list(self.tags)} if self.tags else {})


class TokenizerSide(MappedSide):
    """`model` is a tokenizer.json, as for BART's byte-level BPE."""

    cutter = "tokenizer"

    def _load(self) -> Any:
        from tokenizers import Tokenizer

        fields = json.loads(self.model) | {"truncation": None, "padding": None}
        self.is_byte_level = (fields.get("decoder") or {}).get("type") == "ByteLevel"
        try:
            tokenizer = Tokenizer.from_str(json.dumps(fields))
        except Exception as error:  # it raises no narrower kind
            raise ValueError(error) from None
        tokenizer.encode_special_tokens = True  # a text's own `</s>` stays text
        return tokenizer

    def cut(self, text: str) -> list[str]:
        return self.processor.encode(text.strip(), add_special_tokens=False).tokens

    def _bytes(self, piece: str) -> bytes:
        if self.is_byte_level and BYTES.keys() >= {*map(ord, piece)}:
            return bytes(BYTES[ord(character)] for character in piece)
        return super()._bytes(piece)


def _side(fields: dict[str, Any]) -> MappedSide:
    kind = TokenizerSide if TokenizerSide.cutter in fields else MappedSide
    return kind(base64.b64decode(fields[kind.cutter]), fields["pieces"], fields.get("tags", ()))


class MappedVocabulary:
    """One that `is_open` has no prefix of its own, and takes any of its `directions`."""

    kind = "mapped"
    splits_at_spaces = False
    source: Any
    target: Any

    def __init__(self, content: bytes) -> None:
        self._content, fields = content, json.loads(content)
        self.source = _side(fields["source"])
        self.target = _side(fields["target"]) if "target" in fields else self.source
        self.directions = Directions(**fields.get("directions", {}))
        self.tags: dict[str, list[str]] = fields.get("tags", {})  # of fine-tuning's corpora
        self.is_open, self.symbols = fields["prefix"] is None, dict[str, int]()
        self._own: list[str] = fields.get("own", [])
        self._usual: Prompt | None = None
        if not self.is_open:
            forced = self.target.numbered(fields.get("forced", []))
            self._usual = Prompt(self.source.numbered(fields["prefix"]), forced)

    @classmethod
    def of(
        cls, source: MappedSide, target: MappedSide, directions: Directions | None = None
    ) -> "MappedVocabulary":
        """An open one."""
        fields = {"prefix": None, "source": source.fields(), "target": target.fields()}
        if fields["source"] == fields["target"]:
            del fields["target"]
        fields["directions"] = dataclasses.asdict(directions or Directions())
        return cls(json.dumps(fields).encode())

    def changed(self, **fields: Any) -> "MappedVocabulary":
        return MappedVocabulary(json.dumps(json.loads(self._content) | fields).encode())

    def fixed(
        self, languages: Sequence[str], own: list[str], tags: dict[str, list[str]] | None = None
    ) -> "MappedVocabulary":
        """For one direction, and for those of the `tags`. The user's `own` pieces end a prefix."""
        prefix, forced = self._pieces_for(languages)
        return self.changed(prefix=prefix + own, forced=forced, own=own, tags=tags or {})

    def directed(self, languages: Sequence[str]) -> "MappedVocabulary":
        """The same file, with that as its usual direction if it has the choice."""
        vocabulary = copy.copy(self)
        vocabulary._usual = self.prompt("", languages)[0]
        return vocabulary

    def own_pieces(self, languages: Sequence[str]) -> list[str]:
        """What its prefix has beyond the model's own way to ask for that direction."""
        prefix = [self.source.pieces()[number] for number in self.prefix]
        theirs, _ = self._pieces_for(languages)
        return prefix[len(theirs) :] if prefix[: len(theirs)] == theirs else prefix

    @property
    def prefix(self) -> Sequence[int]:
        return self._usual.prefix if self._usual else ()

    def prompt(self, text: str, languages: Direction = None) -> tuple[Prompt, str]:
        tag, text = split_tag(self.tags, text)
        languages = self.tags[tag] if tag else languages
        if languages and (self.is_open or list(languages) in self.tags.values()):
            prefix, forced = self._pieces_for(languages)
            ids = self.source.numbered(prefix + self._own), self.target.numbered(forced)
            return Prompt(*ids, tag), text
        if self._usual is None:
            raise UserError(f"this model has several directions. {self.directions.advice()}")
        return self._usual, text

    def _pieces_for(self, languages: Sequence[str]) -> tuple[list[str], list[str]]:
        before, forced = self.directions.words(languages)
        cut = ([word] if word in self.source.ids else self.source.cut(word) for word in before)
        return [piece for pieces in cut for piece in pieces], forced

    def __len__(self) -> int:
        return len(self.target)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        prompted = (
            (prompt, self.source.encode([text])[0]) for prompt, text in map(self.prompt, texts)
        )
        return [ids and [*prompt.prefix, *ids] for prompt, ids in prompted]

    def decode(self, ids: Sequence[int]) -> str:
        return self.target.decode(ids)

    def pieces(self) -> list[str]:
        return self.target.pieces()

    def to_bytes(self) -> bytes:
        return self._content
