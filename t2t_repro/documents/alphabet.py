"""The characters that a vocabulary has. Those that it spells in bytes, the model cannot read."""

import functools
import re
import unicodedata

from t2t_repro.text.vocabulary import Side

SPECIAL_PIECE = re.compile(r"<.+>_?")


class Alphabet:
    def __init__(self, side: Side) -> None:
        pieces = (piece for piece in side.pieces() if not SPECIAL_PIECE.fullmatch(piece))
        self._known = {*"".join(pieces), " "} - {"▁"}
        self._nearest = functools.lru_cache(maxsize=1 << 16)(self._find_nearest)

    def lacking(self, text: str) -> set[str]:
        if self._known.issuperset(text):
            return set()
        unknown = set(unicodedata.normalize("NFC", text)) - self._known
        return {character for character in unknown if self._nearest(character) is None}

    def readable(self, text: str) -> str:
        """With plain spaces and punctuation for the typographer's, and nothing invisible."""
        if self._known.issuperset(text):
            return text
        composed = unicodedata.normalize("NFC", text)
        return "".join(c if (near := self._nearest(c)) is None else near for c in composed)

    def _find_nearest(self, character: str) -> str | None:
        if character in self._known:
            return character
        if character.isspace() or (category := unicodedata.category(character)) == "Cf":
            return " " * character.isspace()
        usual = unicodedata.normalize("NFKC", character).replace("’", "'")
        return usual if category[0] == "P" and self._known.issuperset(usual) else None
