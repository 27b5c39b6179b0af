"""A document's sentences as requests to the Translator, and its results as sentences again."""

from collections.abc import Mapping, Sequence

from t2t_repro.base import console
from t2t_repro.base.console import Advance
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.restoring import Translation, needs_alignment, restored, shown
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.inference.checks import REQUIRED
from t2t_repro.inference.phrases import Phrase
from t2t_repro.inference.pivot import Pivot
from t2t_repro.inference.requests import Request, Result
from t2t_repro.inference.translator import Translator

ALTERNATIVES_BEAM = 6


class DocumentJob:
    """How one model's documents are to be translated.

    Sentences may be from many documents, in any of its directions.
    """

    def __init__(
        self,
        translator: Translator | Pivot,
        search: DecodeHParams,
        glossaries: Mapping[Languages | None, Glossary],
    ) -> None:
        if search.return_beams or search.write_beam_scores:
            raise UserError("return_beams and write_beam_scores are for t2t-decoder only.")
        if search.samples:
            raise UserError("sampling_method=random is for t2t-decoder and t2t-eval only.")
        if any(glossaries.values()) and not translator.can_constrain:
            console.note(
                "CTranslate2's search cannot be constrained. A term that is in none of its "
                "hypotheses is pasted over the words that translate it, and named."
            )
        self._translator, self._glossaries, self.search = translator, glossaries, search
        self.n_best = search.updated({"return_beams": True, "beam_size": ALTERNATIVES_BEAM})

    def translate(
        self, sentences: Sequence[Sentence], progress: Advance | None = None
    ) -> list[Translation]:
        requests = [self._request(sentence, self.search) for sentence in sentences]
        distinct = {(r.text, r.phrases, r.languages): r for r in requests}
        if progress:
            progress(len(requests) - len(distinct))
        found = self._translator.translate(distinct.values(), progress=progress)
        best = {key: results[0] for key, results in zip(distinct, found, strict=True)}
        return self._restored(sentences, [best[r.text, r.phrases, r.languages] for r in requests])

    def alternatives(self, sentences: Sequence[Sentence]) -> list[list[Translation]]:
        """For each, the hypotheses of a wider search that have all its phrases, best first."""
        found = self._translator.translate(self._request(s, self.n_best) for s in sentences)
        kept = [[r for r in own if not any(d.kind in REQUIRED for d in r.doubts)] for own in found]
        owners = [sentence for sentence, own in zip(sentences, kept, strict=True) for _ in own]
        translations = iter(self._restored(owners, [result for own in kept for result in own]))
        return [[next(translations) for _ in own] for own in kept]

    def _request(self, sentence: Sentence, search: DecodeHParams) -> Request:
        phrases = [
            Phrase(name, at, at + len(name), "placeholder", shown([part]))
            for name, (at, part) in sentence.placeholders.items()
        ]
        glossary = self._glossaries.get(sentence.languages)
        for start, end, translation in glossary.find(sentence.text) if glossary else ():
            if all(end <= other.start or other.end <= start for other in phrases):
                phrases.append(Phrase(translation, start, end, "term"))
        return Request(
            sentence.text,
            search,
            sentence.line,
            sentence.languages,
            tuple(phrases),
            checked=True,
            no_full_stop=sentence.text[-1].isalnum(),
        )

    def _restored(self, sentences: Sequence[Sentence], results: list[Result]) -> list[Translation]:
        both = list(zip(sentences, results, strict=True))
        tagged = [(s, r) for s, r in both if s.text != r.text and needs_alignment(s)]
        found = self._translator.align([(self._request(s, self.search), r) for s, r in tagged])
        alignments = {(s, r.text): own for (s, r), own in zip(tagged, found, strict=True)}
        return [restored(s, r, alignments.get((s, r.text))) for s, r in both]
