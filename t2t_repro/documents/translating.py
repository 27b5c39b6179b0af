"""A document's sentences as requests to the Translator, and its results as sentences again."""

from collections.abc import Sequence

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
from t2t_repro.inference.requests import Request, Result
from t2t_repro.inference.translator import Translator

ALTERNATIVES_BEAM = 6


class DocumentJob:
    """How one model's documents are to be translated. Sentences may be from many documents."""

    def __init__(
        self,
        translator: Translator,
        search: DecodeHParams,
        glossary: Glossary,
        languages: Languages | None,
    ) -> None:
        if search.return_beams or search.write_beam_scores:
            raise UserError("return_beams and write_beam_scores are for t2t-decoder only.")
        if search.samples:
            raise UserError("sampling_method=random is for t2t-decoder and t2t-eval only.")
        if glossary and not translator.can_constrain:
            console.note(
                "CTranslate2's search cannot be constrained. A term that is in none of its "
                "hypotheses is pasted over the words that translate it, and named."
            )
        self._translator, self._glossary, self._languages = translator, glossary, languages
        self._search = search
        self._n_best = search.updated({"return_beams": True, "beam_size": ALTERNATIVES_BEAM})

    def translate(
        self, sentences: Sequence[Sentence], progress: Advance | None = None
    ) -> list[Translation]:
        requests = [self._request(sentence, self._search) for sentence in sentences]
        distinct = {(request.text, request.phrases): request for request in requests}
        if progress:
            progress(len(requests) - len(distinct))
        found = self._translator.translate(distinct.values(), progress=progress)
        best = {key: results[0] for key, results in zip(distinct, found, strict=True)}
        return self._restored(sentences, [best[r.text, r.phrases] for r in requests])

    def alternatives(self, sentences: Sequence[Sentence]) -> list[list[Translation]]:
        """For each, the hypotheses of a wider search that have all its phrases, best first."""
        found = self._translator.translate(self._request(s, self._n_best) for s in sentences)
        kept = [[r for r in own if not any(d.kind in REQUIRED for d in r.doubts)] for own in found]
        owners = [sentence for sentence, own in zip(sentences, kept, strict=True) for _ in own]
        translations = iter(self._restored(owners, [result for own in kept for result in own]))
        return [[next(translations) for _ in own] for own in kept]

    def warm_up(self) -> None:
        self._translator.warm_up(self._search, self._n_best)

    def _request(self, sentence: Sentence, search: DecodeHParams) -> Request:
        phrases = [
            Phrase(name, at, at + len(name), "placeholder", shown([part]))
            for name, (at, part) in sentence.placeholders.items()
        ]
        for start, end, translation in self._glossary.find(sentence.text):
            if all(end <= other.start or other.end <= start for other in phrases):
                phrases.append(Phrase(translation, start, end, "term"))
        return Request(
            sentence.text,
            search,
            sentence.line,
            self._languages,
            tuple(phrases),
            checked=True,
            no_full_stop=sentence.text[-1].isalnum(),
        )

    def _restored(self, sentences: Sequence[Sentence], results: list[Result]) -> list[Translation]:
        both = list(zip(sentences, results, strict=True))
        tagged = [(s.text, r.text) for s, r in both if s.text != r.text and needs_alignment(s)]
        alignments = dict(zip(tagged, self._translator.align(tagged), strict=True))
        return [restored(s, r, alignments.get((s.text, r.text))) for s, r in both]
