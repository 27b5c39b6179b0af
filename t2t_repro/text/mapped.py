"""A published model's vocabulary: on each side, SentencePiece cuts and a list numbers."""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import sentencepiece

from t2t_repro.text.subwords import on_one_line
from t2t_repro.text.vocabulary import EOS_ID

UNKNOWN = "<unk>"
TARGET_TAG = re.compile(r">>(.+)<<")  # Marian's, for the language to write
NOT_TEXT = re.compile(r"<(pad|/?s|unk|extra_id_\d+|unused_\d+)>")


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

    def decode(self, ids: Sequence[int]) -> str:
        return on_one_line(b"".join(map(self.spelling, ids)).decode(errors="replace"))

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
