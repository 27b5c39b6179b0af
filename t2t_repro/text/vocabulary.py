"""Section 5.1: the shared byte-pair vocabulary, and what the code asks of any vocabulary."""

import functools
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import sentencepiece

from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import available_cores

PAD_ID = 0
EOS_ID = 1

UNKNOWN_ID = 2  # SentencePiece insists on one; with byte fallback no text ever produces it
INVISIBLE = "\u00ad\u200b\u2060\ufeff"  # soft hyphen, zero-width space, word joiner, BOM
MIN_ROOM = 100  # pieces beside the bytes, for an alphabet that has to be cut down


VocabType = Literal["subword", "character", "auto"]
Direction = Sequence[str] | None  # a source's language and a target's; None for the usual


class Prompt(NamedTuple):
    """How a model is asked for a translation."""

    prefix: Sequence[int] = ()
    forced: Sequence[int] = ()  # what the translation begins with
    tag: str = ""  # if the text began with one

    def source(self, ids: Sequence[int]) -> "Source":
        source = Source([*(self.prefix if ids else ()), *ids, EOS_ID])
        source.prompt = self
        return source


class Source(list[int]):
    """The ids that a model reads, with the end of sentence."""

    prompt = Prompt()
    needed: Sequence[int] = ()  # of the target's ids, those that no shortlist may lack


def prompt_of(source: Sequence[int]) -> Prompt:
    return source.prompt if isinstance(source, Source) else Source.prompt


def forced_of(source: Sequence[int]) -> Sequence[int]:
    return prompt_of(source).forced


class Side(Protocol):
    """Maps one language's text to ids and back. Id 0 is padding and id 1 ends a sentence."""

    splits_at_spaces: bool  # a text's ids are those of its words, one after another

    def __len__(self) -> int: ...

    def __hash__(self) -> int: ...

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, without the end of sentence. Blank text has none."""

    def decode(self, ids: Sequence[int]) -> str:
        """Text with no tab or line break in it, unless it is a language model's."""

    def pieces(self) -> list[str]:
        """A distinct name for each id."""


class Vocabulary(Side, Protocol):
    """As a whole it encodes a source, with its `prefix` in front, and decodes a target."""

    kind: str  # recorded in a run, to say how to read the file
    # Reserved ids, which no ordinary text produces. If there are any, a text that begins with a
    # symbol is a list of them, and `decode` gives such a list.
    symbols: dict[str, int]
    source: Side
    target: Side

    @property
    def prefix(self) -> Sequence[int]:
        """The usual one: a published model's task, or a tag."""

    def prompt(self, text: str, languages: Direction = None) -> tuple[Prompt, str]:
        """For a source in that direction, unless it begins with a tag. And the rest of it."""

    def to_bytes(self) -> bytes:
        """The vocabulary's file."""


class Shared:
    """For a vocabulary that is both of its sides, as the paper's is."""

    prefix: Sequence[int] = ()
    source: Any = property(lambda self: self)
    target: Any = source

    def prompt(self, text: str, languages: Direction = None) -> tuple[Prompt, str]:
        return Prompt(), text


class _LargeAlphabet(Exception):
    """Its argument is the size that would hold it."""


class SentencePieceVocabulary(Shared):
    kind = "sentencepiece"

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._keeps_lines = self._processor.piece_to_id("\n") != UNKNOWN_ID
        self.splits_at_spaces = not self._keeps_lines
        reserved = itertools.takewhile(self._processor.is_control, range(UNKNOWN_ID + 1, len(self)))
        self.symbols = {self._processor.id_to_piece(number): number for number in reserved}

    @classmethod
    def learn(
        cls,
        texts: Iterable[str],
        size: int,
        symbols: Sequence[str] = (),
        tags: Sequence[str] = (),
        keeps_lines: bool = False,
    ) -> "SentencePieceVocabulary":
        """Learns `size` pieces, or as many as the texts allow, among them `symbols` and `tags`.

        One that `keeps_lines` is for running text, whose spaces and line breaks stay as they are.
        """
        sample = list(texts)
        train = functools.partial(_train, symbols=symbols, tags=tags, keeps_lines=keeps_lines)
        # With fewer, its error is obscure.
        least = UNKNOWN_ID + 1 + len(symbols) + len(tags) + keeps_lines + 256
        try:
            return cls(train(sample, max(size, least)))
        except _LargeAlphabet as error:
            if size < least + MIN_ROOM:
                raise UserError(
                    f"--vocab_size={size} cannot hold this corpus's alphabet and the 256 bytes. "
                    f"Use at least {min(error.args[0], least + MIN_ROOM)}."
                ) from None
        sample = _with_common_characters(sample, (size - least) // 2)
        return cls(train(sample, size))

    def __len__(self) -> int:
        return self._processor.vocab_size()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if self.symbols or len(texts) < 2:  # a list would start threads
            return [self._encode_one(text) for text in texts]
        return self._processor.encode(list(texts), num_threads=self._threads)

    @functools.cached_property
    def _threads(self) -> int:
        return available_cores()

    def _encode_one(self, text: str) -> list[int]:
        if text.partition(" ")[0] in self.symbols:
            return [self.symbols[symbol] for symbol in text.split(" ")]
        return self._processor.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        if self.symbols:
            return " ".join(map(self._processor.id_to_piece, ids))
        text = self._processor.decode(list(ids))
        return text if self._keeps_lines else on_one_line(text)

    def pieces(self) -> list[str]:
        return self._processor.id_to_piece(list(range(len(self))))

    def to_bytes(self) -> bytes:
        return self._model


def sources_of(
    vocabulary: Vocabulary, texts: Sequence[str], languages: Direction = None
) -> list[Source]:
    prompted = [vocabulary.prompt(text, languages) for text in texts]
    encoded = vocabulary.source.encode([text for _, text in prompted])
    return [prompt.source(ids) for (prompt, _), ids in zip(prompted, encoded, strict=True)]


def split_tag(tags: Iterable[str], source: str) -> tuple[str, str]:
    """The tag that a source begins with, if any, and the rest."""
    for tag in filter(None, tags):
        if source.lstrip().startswith(tag):
            return tag, source.lstrip().removeprefix(tag).lstrip()
    return "", source


def on_one_line(text: str) -> str:
    """Byte pieces can spell any character, so a poor model can put out a line break."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def _train(
    texts: Iterable[str], size: int, symbols: Sequence[str], tags: Sequence[str], keeps_lines: bool
) -> bytes:
    model = io.BytesIO()
    sentencepiece.set_min_log_level(2)
    normalizer = sentencepiece.SentencePieceNormalizer(
        norm_map=list(_normalization_rules().items()),
        add_dummy_prefix=True,
        escape_whitespaces=True,
        remove_extra_whitespaces=True,
    )
    spacing: dict[str, Any] = {"normalizer": normalizer}
    if keeps_lines:
        spacing = {"normalization_rule_name": "identity", "allow_whitespace_only_pieces": True}
        spacing |= {"add_dummy_prefix": False, "remove_extra_whitespaces": False}
    whole = [f"▁{tag}" for tag in tags]  # with the space before any word
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            control_symbols=list(symbols),
            user_defined_symbols=whole + ["\n"] * keeps_lines,
            hard_vocab_limit=False,
            character_coverage=0.9999,
            byte_fallback=True,  # the remaining characters are spelt in bytes, not lost
            pad_id=PAD_ID,
            eos_id=EOS_ID,
            unk_id=UNKNOWN_ID,
            bos_id=-1,
            unk_surface="",
            minloglevel=2,
            **spacing,
        )
    except (RuntimeError, ValueError) as error:
        if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
            raise _LargeAlphabet(int(needed[1])) from None
        raise UserError(f"could not learn a vocabulary of {size:,} pieces: {error}") from None
    return model.getvalue()


def _with_common_characters(texts: Sequence[str], count: int) -> list[str]:
    """Hides all others, which will then be spelt in bytes. `character_coverage` stops at 0.98."""
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    common = {c for c, _ in Counter(itertools.chain(*texts)).most_common(count)}
    rare = re.compile(rf"[^\s{re.escape(''.join(common))}]+")
    return [rare.sub(".", text) for text in texts]  # no word's piece reaches across a full stop


@functools.cache
def _normalization_rules() -> dict[str, str]:
    """Composes accents, makes all white space plain, and drops invisible characters.

    SentencePiece's default, NFKC, would change the text: ½ to 1⁄2, m² to m2. The rules are stored
    in the vocabulary's file, so whatever loads that file normalises as training did.
    """
    rules = {}
    for character in map(chr, range(1, 0x30000)):  # nothing in the later planes decomposes
        if character.isspace():
            rules[character] = " "
        elif character in INVISIBLE or unicodedata.category(character) == "Cc":
            rules[character] = ""
        elif (decomposed := unicodedata.normalize("NFD", character)) != character:
            composed = unicodedata.normalize("NFC", character)
            rules[character] = rules[decomposed] = composed
    return {text: replacement for text, replacement in rules.items() if text != replacement}


def pad(sequences: Sequence[Sequence[int]]) -> np.ndarray:
    padded = np.full((len(sequences), max(map(len, sequences))), PAD_ID, np.int32)
    for row, ids in zip(padded, sequences, strict=True):
        row[: len(ids)] = ids
    return padded


def alphabet_of(side: Side) -> set[str]:
    """The characters of its subwords. Those that it can spell only in bytes are not among them."""
    subwords = (piece for piece in side.pieces() if not re.fullmatch("<.+>_?", piece))
    return set("".join(subwords)) - {"▁"}
