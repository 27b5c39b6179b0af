"""A document's sentences as requests to the Translator, and its results as sentences again."""

import re
from collections.abc import Sequence

from t2t_repro.base.console import Advance
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.documents.journal import Journal
from t2t_repro.documents.parts import Role
from t2t_repro.documents.restoring import Translation, needs_alignment, restored, shown
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.inference.checks import REQUIRED
from t2t_repro.inference.phrases import Phrase
from t2t_repro.inference.pivot import Pivot
from t2t_repro.inference.requests import Request, Result
from t2t_repro.inference.translator import Translator

ALTERNATIVES_BEAM = 6
SMALL_NUMBER = re.compile(r"(?<![\w.,])\d\d?(?![.,]?\w)")


class DocumentJob:
    """How one model's documents are to be translated.

    Sentences may be from many documents, in any of its directions.
    """

    def __init__(self, translator: Translator | Pivot, search: DecodeHParams) -> None:
        if search.return_beams or search.write_beam_scores:
            raise UserError("return_beams and write_beam_scores are for t2t-decoder only.")
        if search.samples:
            raise UserError("sampling_method=random is for t2t-decoder and t2t-eval only.")
        self._translator, self.search = translator, search
        self.n_best = search.updated({"return_beams": True, "beam_size": ALTERNATIVES_BEAM})

    def translate(
        self,
        sentences: Sequence[Sentence],
        progress: Advance | None = None,
        journal: Journal | None = None,
    ) -> list[Translation]:
        def translated(own: list[Request]) -> list[Result]:
            return [results[0] for results in self._translator.translate(own, progress=progress)]

        requests = [self._request(sentence, self.search) for sentence in sentences]
        distinct = {(r.text, r.phrases, r.languages): r for r in requests}
        if progress:
            progress(len(requests) - len(distinct))
        asked = list(distinct.values())
        found = journal.results(asked, translated, progress) if journal else translated(asked)
        best = dict(zip(distinct, found, strict=True))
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
        phrases += [Phrase(term.translation, *term[:2], "term") for term in sentence.terms]
        # Beside a sign or a power that the model does not see, a number may not become a word.
        marked = {at for at, part in sentence.marks if part.role is Role.EMPTY}
        for number in SMALL_NUMBER.finditer(sentence.text) if marked else ():
            is_free = all(number.end() <= p.start or p.end <= number.start() for p in phrases)
            if is_free and marked & {*number.span()}:
                phrases.append(Phrase(number[0], *number.span(), "character"))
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
