"""A document: parsed into sentences, and written from their translations."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats import Format, module_of
from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.parts import (
    MAX_CHARACTERS,
    Malformed,
    Output,
    Part,
    Segment,
    filled,
    plain,
    segments_of,
    with_terms,
)
from t2t_repro.documents.restoring import Translation
from t2t_repro.documents.segmenting import Sentence, Splitter
from t2t_repro.inference.requests import Doubt
from t2t_repro.run.directory import Run
from t2t_repro.text.languages import language_tag
from t2t_repro.text.segmentation import is_unspaced
from t2t_repro.text.vocabulary_kinds import load_vocabulary

NO_TERMS = Glossary()


@dataclasses.dataclass(frozen=True)
class TranslatedDocument:
    text: str
    doubts: list[Doubt]
    content: bytes = b""  # the file, if its source was given as bytes


class Document:
    """`languages` are None if the model does not name them. `name` is for messages."""

    def __init__(
        self,
        text: str,
        format: Format,
        splitter: Splitter,
        languages: Languages | None,
        name: str,
        glossary: Glossary = NO_TERMS,
    ) -> None:
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"{name} is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
        self._mark = "\ufeff" * text.startswith("\ufeff")
        self._newline = "\r" if "\n" not in text and "\r" in text else "\n"
        text = text.replace(self._newline, "\n")
        tags = languages and (language_tag(languages[0]), language_tag(languages[1]))
        try:
            self._skeleton = module_of(format).parse(text.removeprefix("\ufeff"), tags)
            segments = dict.fromkeys(segments_of(self._skeleton))
            self._pieces = {own: list(splitter.split(own, languages, glossary)) for own in segments}
        except Malformed as error:
            raise error.in_file(name) from None
        pieces = (piece for pieces in self._pieces.values() for piece in pieces)
        self.sentences = [piece for piece in pieces if isinstance(piece, Sentence)]
        self.segments = list(segments)

    def translated(self, translations: Sequence[Translation]) -> TranslatedDocument:
        doubts = [doubt for translation in translations for doubt in translation.doubts]
        text = self.written(self.outputs(dict(zip(self.sentences, translations, strict=True))))
        return TranslatedDocument(text, sorted(doubts, key=lambda doubt: doubt.line))

    def outputs(self, translations: Mapping[Sentence, Translation]) -> dict[Segment, Output]:
        """A sentence that has no translation stays as it is."""
        found: dict[Segment, Output] = {}
        for segment, pieces in self._pieces.items():
            own = {s: translations.get(s) for s in pieces if isinstance(s, Sentence)}
            if whole := next((t for t in own.values() if t and t.is_whole), None):
                found[segment] = whole.output
            else:
                outputs = {s: t.output if t else s.parts for s, t in own.items()}
                found[segment] = with_terms(_joined(pieces, outputs))
        return found

    def written(self, outputs: Mapping[Segment, Output | str]) -> str:
        return self._mark + filled(self._skeleton, outputs).replace("\n", self._newline)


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


class DocumentReader:
    """It needs only the run's vocabulary, so a bad file is refused before the model loads."""

    def __init__(self, run: Run) -> None:
        if run.settings.task != "translation":
            raise UserError(f"{run.path} is for {run.settings.task}. Use t2t-decoder with it.")
        if run.settings.multilingual and (pair := next(run.directions().pairs(), None)):
            run = run.directed(pair)  # its prompts are of about one length
        room = run.settings.hparams.max_length - len(run.vocabulary().prefix)
        plain = run.untagged_vocabulary()
        self._recipe, self._splitter = (plain.kind, plain.to_bytes(), room), Splitter(plain, room)

    def __getstate__(self) -> tuple[str, bytes, int]:
        return self._recipe

    def __setstate__(self, recipe: tuple[str, bytes, int]) -> None:
        self._recipe, self._splitter = recipe, Splitter(load_vocabulary(*recipe[:2]), recipe[2])

    def read(
        self,
        text: str,
        format: Format,
        name: str,
        languages: Languages | None,
        glossary: Glossary = NO_TERMS,
    ) -> Document:
        return Document(text, format, self._splitter, languages, name, glossary)
