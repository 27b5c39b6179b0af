"""A document: read from its bytes, parsed into sentences, and written from their translations."""

import codecs
import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple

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
    line_ends,
    plain,
    segments_of,
    with_terms,
)
from t2t_repro.documents.restoring import Translation
from t2t_repro.documents.segmenting import Sentence, Splitter
from t2t_repro.inference.requests import Doubt
from t2t_repro.run.directory import Run
from t2t_repro.text.files import BAD, codec_name, not_text
from t2t_repro.text.languages import language_tag
from t2t_repro.text.segmentation import is_unspaced
from t2t_repro.text.vocabulary_kinds import load_vocabulary

MAX_BYTES = 20_000_000
# By their byte-order marks, of which the first begins as the third.
MARKED = "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8"
NO_TERMS = Glossary()


class DocumentFile(NamedTuple):
    text: str  # with any mark, and its own line ends
    format: Format
    encoding: str  # to write its translation in
    package: bytes = b""  # the zip that the text is from

    def encoded(self, translation: str) -> bytes:
        if self.package:
            return module_of(self.format).packed(translation, self.package)
        if own := getattr(module_of(self.format), "encoded", None):
            return own(translation, self.text, self.encoding)
        return translation.encode(self.encoding)


def read_document(
    stream: BinaryIO, format: Format, name: str, encoding: str | None
) -> DocumentFile:
    if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    if unpacked := getattr(module_of(format), "unpacked", None):
        return DocumentFile(unpacked(content, name), format, "utf-8", content)
    marked = next((c for c in MARKED if content.startswith(codecs.encode("\ufeff", c))), None)
    text, module = _decoded(content, codec := marked or "utf-8"), module_of(format)
    if not marked and (BAD in text or "\x1b$" in text):  # ISO 2022 is valid UTF-8 too
        labels = (text[slice(*span)] for span in _declarations(text, format))
        usual = getattr(module, "USUAL_ENCODING", "utf-8")
        label = encoding or next(map(getattr(module, "codec_of", str), labels), usual)
        with contextlib.suppress(UserError):  # a template's CHARSET is none
            text = _decoded(content, codec := codec_name(label))
    if BAD in text:
        raise not_text(f"{name}, line {line_ends(text[: text.index(BAD)]) + 1}", codec)
    if not codec.startswith("utf") and (in_ascii := getattr(module, "in_ascii", None)):
        text = in_ascii(text)
    text = declaring_utf_8(text, format) if marked in (None, "utf-8") else text
    return DocumentFile(text, format, marked or "utf-8")


def _decoded(content: bytes, codec: str) -> str:
    """With BAD for the first fault only, since marking each is slow."""
    try:
        return content.decode(codec)
    except UnicodeDecodeError as error:
        head, rest = content[: error.start], content[error.end :]
        return head.decode(codec, "replace") + BAD + rest.decode(codec, "replace")


def declaring_utf_8(text: str, format: Format) -> str:
    pieces, done = [], 0
    for start, end in _declarations(text, format):
        if text[start:end].lower() != "utf-8":
            pieces += [text[done:start], "UTF-8"]
            done = end
    return "".join(pieces) + text[done:]


def _declarations(text: str, format: Format) -> list[tuple[int, int]]:
    found = own.finditer(text) if (own := getattr(module_of(format), "ENCODING", None)) else ()
    return [match.span(match.lastindex) for match in found if match.lastindex]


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
