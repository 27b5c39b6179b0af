"""Another toolkit's ids in our order: padding, the end and unknown first, and then the rest."""

from collections.abc import Iterable, Mapping

import numpy as np
import sentencepiece

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.convert.published.files import Files
from t2t_repro.text.mapped import UNKNOWN, MappedSide, TokenizerSide

PAD, END = "<pad>", "</s>"
NEVER = -100.0  # the logit of an id that the model did not have
TOKENIZER = "tokenizer.json"


class Numbering:
    """Of one side. Our ids beyond its own, up to `size`, are unused."""

    def __init__(
        self, files: Files, file: str, ids: Mapping[str, int], rows: int, size: int
    ) -> None:
        if missing := {END, UNKNOWN} - {*ids}:
            raise UserError(f"{file} of {files.name} lacks {min(missing)}.")
        pieces = {number: piece for piece, number in ids.items()}
        if len(pieces) < len(ids) or not {*pieces} <= {*range(rows)} or len(pieces) < rows - 1:
            raise UserError(
                f"{file} of {files.name} does not fit the model: it has {len(ids):,} pieces, "
                f"numbered up to {max(pieces):,}, for {rows:,} rows."
            )
        for number in {*range(rows)} - {*pieces}:  # as when a file lists one piece twice
            console.warn(
                f"{file} has no piece for the id {number}, which will be left out of text."
            )
        first = [ids.get(PAD, -1), ids[END], ids[UNKNOWN]]
        theirs = first + [number for number in range(rows) if number not in first]
        self._theirs = np.array(theirs + [-1] * (size - len(theirs)))
        self._files, self.rows = files, rows
        self.pieces = [pieces.get(n, f"<unused_{i}>") for i, n in enumerate(self._theirs.tolist())]
        self.pieces[0] = PAD

    def side(self, file: str, tags: Iterable[str] = (), content: bytes = b"") -> MappedSide:
        kind = TokenizerSide if file == TOKENIZER else MappedSide
        with self._files.reading(file):
            return kind(content or self._files.path(file).read_bytes(), self.pieces, tags)

    def reordered(self, rows: np.ndarray, absent: float = 0.0) -> np.ndarray:
        ours = rows[self._theirs]
        ours[self._theirs < 0] = absent
        return ours


def sentencepiece_pieces(files: Files, file: str) -> list[str]:
    with files.reading(file):
        processor = sentencepiece.SentencePieceProcessor(model_proto=files.path(file).read_bytes())
    return processor.id_to_piece(list(range(processor.vocab_size())))


def tokenizer_ids(files: Files) -> dict[str, int]:
    """transformers 5 saves a tokeniser as this one file."""
    fields = files.json(TOKENIZER)
    ids = fields["model"]["vocab"]
    ids = ids if isinstance(ids, dict) else {piece: n for n, (piece, _) in enumerate(ids)}
    return ids | {token["content"]: token["id"] for token in fields.get("added_tokens", ())}


def filled(ids: Mapping[str, int], rows: int) -> dict[str, int]:
    """With a piece for each of a table's spare rows, and none for ids beyond the table."""
    spare = {f"<unused_{number}>": number for number in {*range(rows)} - {*ids.values()}}
    return {piece: n for piece, n in ids.items() if n < rows or piece != "<mask>"} | spare
