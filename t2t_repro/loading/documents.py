"""From a run to what takes documents apart for it, and to what translates their sentences."""

import re

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.data.sources import Sources
from t2t_repro.decoding.translator import Translator
from t2t_repro.documents.document import Document
from t2t_repro.documents.formats import Format
from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.splitting import Splitter
from t2t_repro.documents.translator import SentenceTranslator
from t2t_repro.run.directory import Run
from t2t_repro.text.languages import language_code

CODE = r"[a-z]{2,3}([-_][A-Za-z0-9]+)*"


class DocumentReader:
    """It needs only the run's vocabulary, so a bad file is refused before the model loads."""

    def __init__(self, run: Run, languages: str | None = None) -> None:
        if run.settings.task != "translation":
            raise UserError(f"{run.path} is for {run.settings.task}. Use t2t-decoder with it.")
        self.languages = _languages(run, languages)
        source = self.languages[0] if self.languages else "en"
        self._splitter = Splitter(run.vocabulary(), source, run.settings.hparams.max_length)

    def read(self, text: str, format: Format, name: str) -> Document:
        return Document(text, format, self._splitter, self.languages, name)


def sentence_translator(
    translator: Translator, search: DecodeHParams, glossary: Glossary
) -> SentenceTranslator:
    if search.return_beams or search.write_beam_scores:
        raise UserError("return_beams and write_beam_scores are for t2t-decoder only.")
    if search.samples:
        raise UserError("sampling_method=random is for t2t-decoder and t2t-eval only.")
    result = SentenceTranslator(translator, search, glossary)
    if glossary and not result.can_constrain:
        console.note(
            "CTranslate2's search cannot be constrained. A term that the model does not use by "
            "itself is pasted over the words that translate it, and named."
        )
    return result


def own_languages(run: Run) -> Languages | None:
    source, target = run.settings.languages
    return (source, target) if all(map(labels.may_be_language, (source, target))) else None


def _languages(run: Run, flag: str | None) -> Languages | None:
    own = own_languages(run)
    if not (given := Sources(languages=flag).language_pair()):
        return own
    if not all(map(labels.may_be_language, given)):
        raise UserError(f"--languages takes two codes, as en,de, not {flag!r:.80}.")
    if own and [*map(language_code, own)] != [*map(language_code, given)]:
        raise UserError(f"--languages={flag:.80}, but {run.path} translates {own[0]} to {own[1]}.")
    first, second = (name if re.fullmatch(CODE, name) else language_code(name) for name in given)
    return first, second
