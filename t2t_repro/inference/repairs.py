"""Check, repair, and only then doubt. A translation that passes every check is never touched.

All checks share one ladder of repairs: another hypothesis of the same search, a constrained
search, and the text in smaller parts. What is still wrong at the top becomes a doubt.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

from t2t_repro.base.console import Advance
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.alignment import aligned
from t2t_repro.inference.batching import Batches
from t2t_repro.inference.checks import CHECKS, REQUIRED, Draft, Rung, gravity
from t2t_repro.inference.engines.engine import Hypothesis, PhraseConstraint
from t2t_repro.inference.letters import GAP, Speller
from t2t_repro.inference.phrases import (
    Phrase,
    constraint_for,
    continuing_ids,
    ids_of,
    once_each,
    pasted,
    places_of,
)
from t2t_repro.inference.requests import Doubt, Request, Result
from t2t_repro.tasks.translation import Task
from t2t_repro.text.mapped import MappedSide
from t2t_repro.text.segmentation import halfway, is_unspaced, sentences_of
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

PHRASE_BEAM = 10  # the banks of a constrained search share it


class Ladder:
    """The requests of one call have the same search."""

    def __init__(
        self, batches: Batches, task: Task, max_length: int, directions: dict[str, list[str]]
    ) -> None:
        self._batches, self._vocabulary, self._max_length = batches, task.vocabulary, max_length
        self._checks = {k: check for k, check in CHECKS.items() if k in (*task.checks, *REQUIRED)}
        self._directions = directions
        self._too_long = task.too_long

    def translate(self, requests: list[Request], progress: Advance | None) -> list[list[Result]]:
        """With `return_beams` nothing climbs, and each hypothesis has its own doubts."""
        blanks, search = [], requests[0].search
        for request in requests:
            prompt, text = self._vocabulary.prompt(request.text, request.languages)
            named = None if prompt.tag else request.languages
            source, target = named or self._directions.get(prompt.tag) or ("en", "en")
            phrases = request.phrases or self._unreadable(text, search)
            blanks.append(
                Draft(request._replace(text=text, phrases=phrases), (source, target), prompt)
            )
        if search.return_beams:
            found = self._search(self._encoded(blanks), search)
        else:
            found = [[draft] for draft in self._climb(blanks, search, progress)]
            for [draft] in found:
                if self._is_too_long(draft):
                    draft.notes.append(
                        ("long", self._too_long(len(draft.source), self._max_length))
                    )
        return [list(map(_result, drafts)) for drafts in found]

    def warm_up(self, ids: list[int], search: DecodeHParams) -> None:
        self._batches.attention([ids], [ids], lambda *_: None)
        self._batches.log_probs([ids], [ids])
        if self._batches.can_constrain:
            self._search_with_phrases([PhraseConstraint(ids, [ids[:1]], [0], [PAD_ID], 3)], search)

    def _climb(
        self, blanks: list[Draft], search: DecodeHParams, progress: Advance | None = None
    ) -> list[Draft]:
        """The best translation that can be found of each."""
        drafts = self._encoded(blanks)
        long = [at for at, draft in enumerate(drafts) if self._is_too_long(draft)]
        fitting = [at for at, d in enumerate(drafts) if d.source and not self._is_too_long(d)]
        first = self._search([drafts[at] for at in fitting], search, progress)
        in_parts = self._in_parts([drafts[at] for at in long], search)
        for at, [draft] in zip(fitting + long, first + in_parts, strict=True):
            drafts[at] = draft

        for rung, repair in [
            (Rung.OTHER_HYPOTHESIS, self._other_hypotheses),
            (Rung.CONSTRAINED_SEARCH, self._constrained),
            (Rung.SMALLER_PARTS, self._in_parts),
        ]:
            if failing := [at for at in fitting if self._climbs_to(rung, drafts[at])]:
                found = repair([drafts[at] for at in failing], search)
                for at, others in zip(failing, found, strict=True):
                    drafts[at] = min([drafts[at], *others], key=gravity)

        self._place_phrases(lacking := [drafts[at] for at in fitting if drafts[at].missing()])
        for draft in lacking:
            draft.text = pasted(draft.edits, draft.text)
        return drafts

    def _climbs_to(self, rung: Rung, draft: Draft) -> bool:
        names = [n for n, _ in draft.faults if draft.request.search.repair or n in REQUIRED]
        return any(CHECKS[name].dearest >= rung for name in names)

    # The rungs. Each gives some other translations of each draft, which may be none.

    def _other_hypotheses(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        if search.beam_size == 1:
            return [[] for _ in drafts]
        return self._search(drafts, search.updated({"return_beams": True}))

    def _constrained(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        side, found = self._vocabulary.target, [list[Draft]() for _ in drafts]
        rows = [at for at, d in enumerate(drafts) if any(ids_of(p.text, side) for p in d.missing())]
        if not rows or not self._batches.can_constrain:
            return found
        self._place_phrases(lacking := [drafts[at] for at in rows])
        wanted = []
        for draft in lacking:
            own = constraint_for(draft.source, draft.text, draft.request.phrases, draft.edits, side)
            wanted.append(own._replace(limit=min(own.limit, search.limit(len(draft.source)))))
        searched = self._search_with_phrases(wanted, search)
        for at, constraint, beams in zip(rows, wanted, searched, strict=True):
            if beams and len(beams[0].ids) < constraint.limit:  # it came to an end
                found[at].append(draft := self._read(drafts[at], beams[0]))
                if draft.request.text[0].isupper() and draft.text.split()[0].islower():
                    draft.text = draft.text[0].upper() + draft.text[1:]
        return found

    def _in_parts(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        parts = [list(self._parts(draft)) for draft in drafts]
        if not any(parts):
            return parts
        done = iter(self._climb([*itertools.chain(*parts)], search))
        return [
            [_joined(draft, [next(done) for _ in own])] if own else []
            for draft, own in zip(drafts, parts, strict=True)
        ]

    def _parts(self, draft: Draft) -> Iterator[Draft]:
        """Its sentences, those in its quotes, or its halves. Only a long one is cut at a space."""
        request, is_too_long = draft.request, self._is_too_long(draft)
        text, spans = request.text, sentences_of(request.text, draft.languages[0])
        if len(spans) == 1:
            spans = sentences_of(text, draft.languages[0], in_quotes=True)
        if len(spans) == 1:
            cut = (halfway(text) or len(text) // 2) if is_too_long else halfway(text, False)
            spans = [(0, cut), (cut, len(text))] if cut else []
        waiting = sorted(request.phrases, key=lambda phrase: -phrase.start)
        if not is_too_long and any(p.start < at < p.end for p in waiting for at, _ in spans):
            return
        for start, end in spans:
            start, phrases = end - len(text[start:end].lstrip()), list[Phrase]()
            while waiting and (phrase := waiting[-1]).start < end:
                phrases.append(
                    waiting.pop()._replace(start=phrase.start - start, end=phrase.end - start)
                )
            own = text[start:end].rstrip()
            goes_on = end < len(text) and (own[-1:].isalnum() or own[-1:] in ",;:")
            no_full_stop = goes_on or (end == len(text) and request.no_full_stop)
            part = request._replace(text=own, phrases=tuple(phrases), no_full_stop=no_full_stop)
            yield Draft(part, draft.languages, draft.prompt)

    # What the rungs share.

    def _encoded(self, drafts: list[Draft]) -> list[Draft]:
        encoded = self._vocabulary.source.encode([draft.request.text for draft in drafts])
        for draft, ids in zip(drafts, encoded, strict=True):
            draft.source = ids and draft.prompt.source(ids)
        return drafts

    def _is_too_long(self, draft: Draft) -> bool:
        return len(draft.source) > self._max_length and len(draft.request.text) > 1

    def _search(
        self, drafts: list[Draft], search: DecodeHParams, progress: Advance | None = None
    ) -> list[list[Draft]]:
        found = self._batches.search([draft.source for draft in drafts], search, progress)
        return [[self._read(d, beam) for beam in own] for d, own in zip(drafts, found, strict=True)]

    def _search_with_phrases(
        self, wanted: Sequence[PhraseConstraint], search: DecodeHParams
    ) -> list[list[Hypothesis]]:
        wider = search.updated({"beam_size": max(PHRASE_BEAM, search.beam_size)})
        continues_word = continuing_ids(self._vocabulary.target)
        return self._batches.search_with_phrases(wanted, continues_word, wider)

    def _read(self, like: Draft, hypothesis: Hypothesis) -> Draft:
        """A hypothesis as text, with its faults."""
        request = like.request
        draft = Draft(request, like.languages, like.prompt, like.source, score=hypothesis.score)
        text = self._spelt(draft, hypothesis.ids)
        if request.no_full_stop and not text.endswith(".."):
            text = text.removesuffix(".").removesuffix("。").rstrip()
        draft.is_empty = not text
        draft.text = once_each(request.phrases, text or " ".join(request.text.split()))
        room = request.search.limit(len(draft.source)) - len(draft.prompt.forced)
        room -= not request.search.length_ratio  # its end is forced
        draft.is_cut_off = len(hypothesis.ids) >= room
        draft.faults = [(k, m) for k, check in self._checks.items() for m in check.find(draft)]
        return draft

    def _spelt(self, draft: Draft, ids: list[int]) -> str:
        if not self._speller:
            return self._vocabulary.decode(ids)

        def likelihoods(texts: list[str]) -> list[float]:
            targets = [[*own, EOS_ID] for own in self._vocabulary.target.encode(texts)]
            return list(map(sum, self._batches.log_probs([draft.source] * len(texts), targets)))

        text, source = self._speller.with_gaps(ids), draft.request.text
        text, guesses = self._speller.filled(text, source, draft.languages[1], likelihoods)
        draft.notes += [
            ("character", f"the model cannot write “{x}”, so it is a guess") for x in guesses
        ]
        draft.lacks_characters = GAP in text
        return " ".join(text.replace(GAP, "").split())

    def _unreadable(self, text: str, search: DecodeHParams) -> tuple[Phrase, ...]:
        return self._speller.phrases(text) if self._speller and search.repair else ()

    @functools.cached_property
    def _speller(self) -> Speller | None:
        """Our own vocabularies spell any character, in bytes."""
        source, target = self._vocabulary.source, self._vocabulary.target
        if isinstance(source, MappedSide) and isinstance(target, MappedSide):
            return Speller(source, target)
        return None

    def _place_phrases(self, drafts: list[Draft]) -> None:
        """Finds the edits that would paste in what each draft lacks."""
        drafts = [draft for draft in drafts if not draft.edits]
        pairs = [(draft.request.text, draft.text) for draft in drafts]
        how = [draft.prompt for draft in drafts], self._vocabulary, self._batches.attention
        alignments = aligned(pairs, *how) if pairs else []
        for draft, alignment in zip(drafts, alignments, strict=True):
            missing = draft.missing()
            others = [phrase for phrase in draft.request.phrases if phrase not in missing]
            draft.edits = places_of(missing, others, alignment)


def _joined(whole: Draft, parts: list[Draft]) -> Draft:
    """Each part has been checked by itself."""
    joined, texts = Draft(whole.request, whole.languages, whole.prompt, whole.source), list[str]()
    for part in filter(lambda part: part.text, parts):
        texts += [" ", part.text] if texts and not is_unspaced(texts[-1][-1]) else [part.text]
        joined.score += part.score
        joined.faults += part.faults
        joined.notes += part.notes
    joined.text = "".join(texts)
    return joined


def _result(draft: Draft) -> Result:
    line, source = draft.request.line, draft.request.text
    named = ((CHECKS[name].kind or name, message) for name, message in draft.faults)
    faults = dict.fromkeys([*draft.notes, *named])
    return Result(
        draft.text, draft.score, tuple(Doubt(line, *f, source, draft.text) for f in faults)
    )
