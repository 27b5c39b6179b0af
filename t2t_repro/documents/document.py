"""A document, taken apart into sentences and put together from their translations."""

import dataclasses
from collections.abc import Iterator, Sequence

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.doubts import Doubt
from t2t_repro.documents.formats import Format, module_of
from t2t_repro.documents.parts import Malformed, Output, Part, filled, plain, segments_of
from t2t_repro.documents.restoring import Translation
from t2t_repro.documents.sentence import Sentence
from t2t_repro.documents.splitting import Splitter
from t2t_repro.documents.words import is_unspaced

MAX_CHARACTERS = 20_000_000


@dataclasses.dataclass(frozen=True)
class TranslatedDocument:
    text: str
    doubts: list[Doubt]


class Document:
    """`languages` are None if the model does not name them. `name` is for messages."""

    def __init__(
        self, text: str, format: Format, splitter: Splitter, languages: Languages | None, name: str
    ) -> None:
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"{name} is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
        self._mark = "\ufeff" * text.startswith("\ufeff")
        self._newline = "\r" if "\n" not in text and "\r" in text else "\n"
        text = text.replace(self._newline, "\n")
        try:
            self._skeleton = module_of(format).take_apart(text.removeprefix("\ufeff"), languages)
            segments = dict.fromkeys(segments_of(self._skeleton))
            self._pieces = {segment: list(splitter.split(segment)) for segment in segments}
        except Malformed as error:
            raise UserError("{}, line {}: {}.".format(name, *error.args)) from None
        pieces = (piece for pieces in self._pieces.values() for piece in pieces)
        self.sentences = [piece for piece in pieces if isinstance(piece, Sentence)]

    def translated(self, translations: Sequence[Translation]) -> TranslatedDocument:
        by_sentence = dict(zip(self.sentences, (t.output for t in translations), strict=True))
        outputs = {segment: [*_joined(own, by_sentence)] for segment, own in self._pieces.items()}
        doubts = [doubt for translation in translations for doubt in translation.doubts]
        text = self._mark + filled(self._skeleton, outputs).replace("\n", self._newline)
        return TranslatedDocument(text, sorted(doubts, key=lambda doubt: doubt.line))


def _joined(pieces: list[Part | Sentence], outputs: dict[Sentence, Output]) -> Iterator[Part | str]:
    """Sentences have a space between them in the one script, and none in the other."""
    is_skipped = False
    for at, piece in enumerate(pieces):
        if isinstance(piece, Part):
            yield from [] if is_skipped else [piece]
            is_skipped = False
            continue
        yield from (output := outputs[piece])
        written = next((x for x in reversed(output) if isinstance(x, str)), None)
        if not written or is_unspaced(written[-1]) == is_unspaced(piece.text[-1]):
            continue
        following = [isinstance(x, Sentence) or x for x in pieces[at + 1 : at + 3]]
        if is_unspaced(written[-1]):
            is_skipped = following == [plain(" "), True]
        elif following and not (isinstance(following[0], Part) and following[0].text.isspace()):
            yield from [" "] * (True in following)
