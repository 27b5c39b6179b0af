"""A vocabulary of characters, which spells any text exactly."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Sequence

from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import UNKNOWN_ID, Shared, on_one_line

FIRST_BYTE = UNKNOWN_ID + 1

# Texts are taken for symbols between spaces, as phonemes are, if those are few and short, and
# hardly any is seen only once.
MAX_SYMBOLS = 2000
MAX_MEAN_LENGTH = 3.5
MAX_SHARE_SEEN_ONCE = 0.05


class CharacterVocabulary(Shared):
    """A character that it lacks is spelt in bytes.

    A text that has nothing but `spaced` symbols, with spaces between them, gets one id for each.
    """

    kind = "characters"
    splits_at_spaces = False

    def __init__(self, content: bytes) -> None:
        self._content, self.symbols = content, dict[str, int]()
        fields, numbers = json.loads(content), itertools.count(FIRST_BYTE + 256)
        self.keeps_lines: bool = fields["keeps_lines"]
        self.tags, self.characters, self.spaced = (
            dict(zip(fields[name], numbers, strict=False))
            for name in ("tags", "characters", "spaced")
        )
        texts = [*[""] * len(self.tags), *self.characters, *(f" {s} " for s in self.spaced)]
        self.spellings = [b""] * FIRST_BYTE + [bytes([byte]) for byte in range(256)]
        self.spellings += map(str.encode, texts)

    @classmethod
    def learn(
        cls, pairs: Sequence[Pair], tags: Sequence[str] = (), keeps_lines: bool = False
    ) -> "CharacterVocabulary":
        characters, spaced = set(" "), set[str]()
        for side in zip(*pairs, strict=True):
            if keeps_lines:
                characters.update(*side)
                continue
            texts = [[word for word in text.split() if word not in tags] for text in side]
            characters.update(*itertools.chain(*texts))
            spaced.update(_symbols_of(texts))
        fields = {"tags": tags, "characters": sorted(characters), "spaced": sorted(spaced)}
        return cls(json.dumps(fields | {"keeps_lines": keeps_lines}).encode())

    def __len__(self) -> int:
        return len(self.spellings)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return list(map(self._spelt if self.keeps_lines else self._encode_line, texts))

    def decode(self, ids: Sequence[int]) -> str:
        text = b"".join(self.spellings[number] for number in ids).decode(errors="replace")
        return text if self.keeps_lines else on_one_line(text)

    def pieces(self) -> list[str]:
        """As in SentencePiece, ▁ stands for a space."""
        reserved = ["<pad>", "</s>", "<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
        characters = ({" ": "▁", "▁": "<▁>"}.get(own, own) for own in self.characters)
        return [
            *reserved,
            *(f"▁{t}" for t in self.tags),
            *characters,
            *(f"▁{s}" for s in self.spaced),
        ]

    def to_bytes(self) -> bytes:
        return self._content

    def _encode_line(self, line: str) -> list[int]:
        words = line.split()
        tag = [self.tags[words.pop(0)]] if words and words[0] in self.tags else []
        if all(word in self.spaced for word in words):
            return tag + [self.spaced[word] for word in words]
        return tag + self._spelt(" ".join(words))

    def _spelt(self, text: str) -> list[int]:
        ids = []
        for character in text:
            if character in self.characters:
                ids.append(self.characters[character])
            else:
                ids += (FIRST_BYTE + byte for byte in character.encode())
        return ids


def _symbols_of(texts: Sequence[Sequence[str]]) -> Iterable[str]:
    """None, unless that is what their words are."""
    counts = Counter(itertools.chain(*texts))
    total = counts.total()
    are_short = sum(len(word) * n for word, n in counts.items()) <= MAX_MEAN_LENGTH * total
    recur = sum(n == 1 for n in counts.values()) <= MAX_SHARE_SEEN_ONCE * total
    are_few = len(counts) <= MAX_SYMBOLS
    return counts if total >= 2 * len(texts) and are_short and recur and are_few else ()
