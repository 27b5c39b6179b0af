"""Sentences through the model, in one batch whatever documents they are from.

Each is first translated freely. If that lacks a term or a stand-in, it is searched for again under
a constraint, and what is still missing then is pasted in.
"""

import dataclasses
from collections.abc import Sequence

from t2t_repro.config import DecodeHParams
from t2t_repro.decoding.engine import Demand, PhraseEngine
from t2t_repro.decoding.translator import SCORE_BATCH_TOKENS, Progress, Translator
from t2t_repro.documents.alignment import Alignment, overlaps, piece_weights, token_weights
from t2t_repro.documents.capitals import written
from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.phrases import (
    Edit,
    Phrase,
    continuing_ids,
    ids_of,
    once_each,
    pasted,
    phrases_of,
    places_of,
)
from t2t_repro.documents.restoring import Translation, restored, shown
from t2t_repro.documents.sentence import Sentence
from t2t_repro.documents.tags import needs_alignment
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

PHRASE_BEAM = 10  # the banks share it
SLACK = 6  # pieces by which a sentence may grow, beyond its phrases
ALTERNATIVES_BEAM = 6


@dataclasses.dataclass
class Draft:
    sentence: Sentence
    phrases: tuple[Phrase, ...]
    source: list[int]
    target: str = ""
    edits: list[Edit] = dataclasses.field(default_factory=list)  # that put in what is missing
    faults: list[tuple[str, str]] = dataclasses.field(default_factory=list)

    def missing(self) -> list[Phrase]:
        return [phrase for phrase in self.phrases if not phrase.find(self.target)]


class SentenceTranslator:
    def __init__(self, translator: Translator, search: DecodeHParams, glossary: Glossary) -> None:
        self.translator, self._glossary = translator, glossary
        self._vocabulary = translator.vocabulary
        self._search = search = search.updated({"return_beams": False})
        self._n_best = search.updated({"return_beams": True, "beam_size": ALTERNATIVES_BEAM})
        self._for_phrases = search.updated({"beam_size": max(PHRASE_BEAM, search.beam_size)})

    @property
    def can_constrain(self) -> bool:
        return isinstance(self.translator.engine, PhraseEngine)

    def translate(
        self, sentences: Sequence[Sentence], progress: Progress | None = None
    ) -> list[Translation]:
        drafts = self._drafts(sentences)
        sources = {draft.sentence.text: draft.source for draft in drafts}  # each only once
        found = self.translator.search(list(sources.values()), self._search, progress)
        best = {text: beams[0].ids for text, beams in zip(sources, found, strict=True)}
        for draft in drafts:
            self._take(draft, best[draft.sentence.text])
        lacking = [draft for draft in drafts if draft.missing()]
        self._find_places(lacking)
        self._constrain(lacking, progress)
        return self._finished(drafts)

    def alternatives(self, sentences: Sequence[Sentence]) -> list[list[Translation]]:
        """For each, the hypotheses of a wider search that have all its phrases, best first."""
        drafts = self._drafts(sentences)
        found = self.translator.search([draft.source for draft in drafts], self._n_best)
        kept = []
        for draft, beams in zip(drafts, found, strict=True):
            others = [self._take(dataclasses.replace(draft), beam.ids) for beam in beams]
            kept.append([other for other in others if not other.missing()])
        finished = iter(self._finished([other for others in kept for other in others]))
        return [[next(finished) for _ in others] for others in kept]

    def warm_up(self) -> None:
        """Does each kind of work once, since the first time is slow."""
        engine, side = self.translator.engine, self._vocabulary.target
        ids = [len(side) // 2, EOS_ID]
        for search in (self._search, self._n_best):
            self.translator.search([ids], search.updated({"extra_length": 1}))
        engine.attention([ids], [ids])
        engine.log_probs([ids], [ids])
        if isinstance(engine, PhraseEngine):
            demand = Demand(ids, [ids[:1]], [0], [PAD_ID], limit=2)
            engine.search_with_phrases([demand], continuing_ids(side), self._for_phrases)

    def _drafts(self, sentences: Sequence[Sentence]) -> list[Draft]:
        encoded = self._vocabulary.encode([sentence.text for sentence in sentences])
        return [
            Draft(sentence, phrases_of(sentence, self._glossary), [*ids, EOS_ID])
            for sentence, ids in zip(sentences, encoded, strict=True)
        ]

    def _take(self, draft: Draft, ids: list[int]) -> Draft:
        source = draft.sentence.text
        target, of_characters = written(ids, draft.source, self.translator)
        if source[-1].isalnum() and not target.endswith(".."):  # a heading or a label stays one
            target = target.removesuffix(".").removesuffix("。").rstrip()
        draft.target = once_each(draft.phrases, target or source)
        draft.faults, draft.edits = [("character", message) for message in of_characters], []
        if not target:
            draft.faults.append(("short", "the model wrote nothing, so the source is kept"))
        elif len(ids) >= self._search.limit(len(draft.source)):
            draft.faults.append(("cut_off", "the translation was cut off at the length limit"))
        return draft

    def _find_places(self, drafts: list[Draft]) -> None:
        for draft, alignment in zip(drafts, self._aligned(drafts), strict=True):
            missing = draft.missing()
            others = [phrase for phrase in draft.phrases if phrase not in missing]
            draft.edits = places_of(missing, others, alignment)

    def _constrain(self, drafts: list[Draft], progress: Progress | None) -> None:
        engine, side = self.translator.engine, self._vocabulary.target
        if not drafts or not isinstance(engine, PhraseEngine):
            return
        drafts = [d for d in drafts if any(ids_of(phrase.text, side) for phrase in d.missing())]
        demands = list(map(self._demand, drafts))
        search, continuing = self._for_phrases, continuing_ids(side)
        found = self.translator.in_batches(
            lambda rows: engine.search_with_phrases([demands[r] for r in rows], continuing, search),
            [demand.limit * search.beam_size for demand in demands],
            search.batch_tokens,
            progress,
        )
        for draft, demand, beams in zip(drafts, demands, found, strict=True):
            if beams and len(beams[0].ids) < demand.limit:  # it came to an end
                self._take(draft, beams[0].ids)
                if draft.sentence.text[0].isupper() and draft.target.split()[0].islower():
                    draft.target = draft.target[0].upper() + draft.target[1:]

    def _demand(self, draft: Draft) -> Demand:
        """Left to itself, a model would write its own word and add the term somewhere else."""
        side, target = self._vocabulary.target, draft.target
        spelt = {p.text: ids for p in draft.phrases if (ids := ids_of(p.text, side))}
        [free] = side.encode([target])
        limit = len(free) + sum(len(spelt.get(e.text, ())) + 1 for e in draft.edits) + SLACK
        deadlines, banned = dict.fromkeys(spelt, limit), [PAD_ID]
        for start, end, text in sorted(draft.edits, reverse=True):
            before = pasted([e for e in draft.edits if e.start < start], target[:start]).strip()
            deadlines[text] = len(side.encode([before])[0]) + SLACK // 2
            words = side.encode(target[start:end].split())
            banned += [ids[0] for ids in words if ids and free.count(ids[0]) == 1]
        limit = min(limit, self._search.limit(len(draft.source)))
        return Demand(draft.source, [*spelt.values()], [*deadlines.values()], banned, limit)

    def _finished(self, drafts: list[Draft]) -> list[Translation]:
        self._find_places([draft for draft in drafts if draft.missing() and not draft.edits])
        for draft in (draft for draft in drafts if draft.edits):
            draft.faults += [_pasting_fault(draft.sentence, phrase) for phrase in draft.missing()]
            draft.target = pasted(draft.edits, draft.target)
        tagged = [d for d in drafts if d.target != d.sentence.text and needs_alignment(d.sentence)]
        alignments = dict(zip(map(id, tagged), self._aligned(tagged), strict=True))
        return [restored(d.sentence, d.target, alignments.get(id(d)), d.faults) for d in drafts]

    def _aligned(self, drafts: list[Draft]) -> list[Alignment]:
        vocabulary, skipped = self._vocabulary, len(self._vocabulary.prefix)

        def align(rows: list[int]) -> list[Alignment]:
            batch = [drafts[row].source for row in rows], [[*targets[r], EOS_ID] for r in rows]
            alignments = []
            for row, attention in zip(rows, self.translator.engine.attention(*batch), strict=True):
                source, target = drafts[row].sentence.text, drafts[row].target
                weights = token_weights(
                    piece_weights(attention[:, :, skipped:-1]),
                    overlaps(source, drafts[row].source[skipped:-1], vocabulary.source),
                    overlaps(target, targets[row], vocabulary.target),
                )
                alignments.append(Alignment(source, target, weights))
            return alignments

        if not drafts:
            return []
        targets = vocabulary.target.encode([draft.target for draft in drafts])
        costs = [max(len(d.source), len(ids)) for d, ids in zip(drafts, targets, strict=True)]
        return self.translator.in_batches(align, costs, SCORE_BATCH_TOKENS)


def _pasting_fault(sentence: Sentence, phrase: Phrase) -> tuple[str, str]:
    if phrase.is_term:
        return "term", f"the model did not use the term “{phrase.text}”, so it was pasted in"
    _, part = sentence.stand_ins[phrase.text]
    return "placeholder", f"the model left out {shown([part]):.60}, so it was pasted in"
