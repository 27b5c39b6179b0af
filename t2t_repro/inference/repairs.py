"""Check, repair, and only then doubt. A translation that passes every check is never touched.

All checks share one ladder of repairs: another hypothesis of the same search, a search without a
memory's matches, a correction in place, a constrained search, the source reworded, and the text in
smaller parts. What is still wrong at the top becomes a doubt.
"""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from t2t_repro.base.console import Advance
from t2t_repro.config import DecodeHParams
from t2t_repro.inference import style
from t2t_repro.inference.alignment import Alignment, aligned
from t2t_repro.inference.batching import Batches
from t2t_repro.inference.checks import CHECKS, QUOTES, REQUIRED, UNSURE, Draft, Rung, gravity
from t2t_repro.inference.engines.engine import Hypothesis, PhraseConstraint
from t2t_repro.inference.letters import GAP, Speller
from t2t_repro.inference.matches import Asked, steerings
from t2t_repro.inference.phrases import (
    Phrase,
    constraint_for,
    continuing_ids,
    edited,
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
SHORT_SOURCE = 80  # characters, up to which a source may get a stock sentence or be reworded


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
        """With `return_beams` each hypothesis is at most corrected, and has its own doubts."""
        search = requests[0].search
        blanks, capitals = zip(*map(self._blank, requests), strict=True)
        if search.return_beams:
            found = self._search(self._encoded([*blanks]), search)
            for drafts in found if search.repair else ():
                both = zip(drafts, self._corrected(drafts, search), strict=True)
                drafts[:] = [min([draft, *corrected], key=gravity) for draft, corrected in both]
        else:
            found = [[draft] for draft in self._climb([*blanks], search, progress)]
            for [draft] in found:
                if self._is_too_long(draft):
                    draft.notes.append(
                        ("long", self._too_long(len(draft.source), self._max_length))
                    )
        self._restyle(
            [(d, own) for ds, own in zip(found, capitals, strict=True) if own for d in ds]
        )
        return [
            [_result(draft, request.text) for draft in drafts]
            for request, drafts in zip(requests, found, strict=True)
        ]

    def warm_up(self, ids: list[int], search: DecodeHParams) -> None:
        self._batches.attention([ids], [ids], lambda *_: None)
        self._batches.log_probs([ids], [ids])
        if self._batches.can_constrain:
            self._search_with_phrases([PhraseConstraint(ids, [ids[:1]], [0], [PAD_ID], 3)], search)

    def _blank(self, request: Request) -> tuple[Draft, list[style.Span]]:
        """With the text as the model is to read it. And where that was in capitals."""
        prompt, text = self._vocabulary.prompt(request.text, request.languages)
        named = None if prompt.tag else request.languages
        source, target = named or self._directions.get(prompt.tag) or ("en", "en")
        capitals = []
        if request.search.repair and style.UNUSUAL.search(text):
            text = text if request.phrases else style.INVISIBLE.sub("", text)
            capitals, kept = style.shouted(text), {p.text for p in request.phrases if not p.is_term}
            text = style.in_ordinary_case(text, capitals, self._vocabulary.source, kept)
        phrases = request.phrases or self._unreadable(text, request.search)
        return Draft(
            request._replace(text=text, phrases=phrases), (source, target), prompt
        ), capitals

    def _restyle(self, shouted: list[tuple[Draft, list[style.Span]]]) -> None:
        in_part = []
        for draft, spans in shouted:
            if spans == [(0, len(draft.request.text))]:
                draft.text = style.in_capitals(draft.text, draft.languages[1])
            elif not self._is_too_long(draft):
                in_part.append((draft, spans))
        alignments = self._aligned([draft for draft, _ in in_part])
        for (draft, spans), alignment in zip(in_part, alignments, strict=True):
            draft.text = style.with_capitals(spans, alignment, draft.languages[1])

    def _climb(
        self, blanks: list[Draft], search: DecodeHParams, progress: Advance | None = None
    ) -> list[Draft]:
        """The best translation that can be found of each."""
        drafts = self._encoded(blanks)
        long = [at for at, draft in enumerate(drafts) if self._is_too_long(draft)]
        fitting = [at for at, d in enumerate(drafts) if d.source and not self._is_too_long(d)]
        first = self._first([drafts[at] for at in fitting], search, progress)
        in_parts = self._in_parts([drafts[at] for at in long], search)
        for at, [draft] in zip(fitting + long, first + in_parts, strict=True):
            drafts[at] = draft

        for rung, repair in [
            (Rung.OTHER_HYPOTHESIS, self._other_hypotheses),
            (Rung.WITHOUT_MATCHES, self._without_matches),
            (Rung.CORRECTION, self._corrected),
            (Rung.CONSTRAINED_SEARCH, self._constrained),
            (Rung.REWORDING, self._reworded),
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
        if rung is Rung.WITHOUT_MATCHES:  # whatever is wrong may have come from those
            return bool(draft.request.matches and draft.faults)
        return any(rung in CHECKS[name].rungs for name in names)

    def _first(
        self, drafts: list[Draft], search: DecodeHParams, progress: Advance | None = None
    ) -> list[list[Draft]]:
        """A search that stops early ends all its hypotheses anyway, so they are kept."""
        wider = search.updated({"return_beams": search.early_stopping})
        found = self._hypotheses(drafts, wider, progress)
        best = self._read(drafts, [beams[:1] for beams in found])
        for [draft], beams in zip(best, found, strict=True):
            draft.others = beams[1:]
        return best

    # The rungs. Each gives some other translations of each draft, which may be none.

    def _other_hypotheses(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        """A stock sentence has only others of its kind beside it."""
        if search.beam_size == 1 or search.early_stopping:
            found = self._read(drafts, [draft.others for draft in drafts])
        else:
            found = self._search(drafts, search.updated({"return_beams": True}))
        return [own * ("stock" not in dict(d.faults)) for d, own in zip(drafts, found, strict=True)]

    def _without_matches(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        free = [dataclasses.replace(d, request=d.request._replace(matches=())) for d in drafts]
        return self._first(free, search)

    def _corrected(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        """Twice, since a right number may show a wrong unit."""
        found = [dataclasses.replace(draft, edits=[]) for draft in drafts]
        for draft in found * 2:
            for name in dict(draft.faults):
                if correct := CHECKS[name].correct:
                    draft.text = edited(correct(draft), draft.text)
            self._judge(draft)
        return [[draft] for draft in found]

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
                self._judge(draft := self._draft(drafts[at], beams[0]))
                found[at] += [draft] * _is_alike(edited(drafts[at].edits, drafts[at].text), draft)
                if draft.request.text[0].isupper() and draft.text.split()[0].islower():
                    draft.text = draft.text[0].upper() + draft.text[1:]
        return found

    def _reworded(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        """A short source without its stop, in lower case, or in quotes, is another to a model."""
        ways = [(d, own) for d in drafts for own in _wordings(d.request.text)]
        blanks = [Draft(d.request._replace(text=own), d.languages, d.prompt) for d, own in ways]
        found: dict[int, list[Draft]] = {id(draft): [] for draft in drafts}
        for (whole, wording), [draft] in zip(
            ways, self._first(self._encoded(blanks), search), strict=True
        ):
            draft.request, draft.source = whole.request, whole.source
            draft.text = _worded_like(whole.request.text, wording, draft.text)
            self._judge(draft)
            found[id(whole)].append(draft)
        return list(found.values())

    def _in_parts(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        parts = [list(self._parts(draft)) for draft in drafts]
        if not any(parts):
            return parts
        done = iter(self._climb([*itertools.chain(*parts)], search))
        return [
            [_joined(draft, [self._going_on(next(done)) for _ in own])] if own else []
            for draft, own in zip(drafts, parts, strict=True)
        ]

    def _going_on(self, part: Draft) -> Draft:
        """A clause gets no capital, unless its first word is usually written with one."""
        if part.request.text[:1].islower() and (word := part.text.partition(" ")[0]).istitle():
            small, own = map(len, self._vocabulary.target.encode([word.lower(), word]))
            is_kept = small > own or word in part.request.text
            part.text = part.text if is_kept else part.text[0].lower() + part.text[1:]
        return part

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
            if ids:
                draft.source = source = draft.prompt.source(ids)
                phrases = (ids_of(p.text, self._vocabulary.target) for p in draft.request.phrases)
                source.needed = [*itertools.chain(*phrases)]
        return drafts

    def _is_too_long(self, draft: Draft) -> bool:
        return len(draft.source) > self._max_length and len(draft.request.text) > 1

    def _search(self, drafts: list[Draft], search: DecodeHParams) -> list[list[Draft]]:
        return self._read(drafts, self._hypotheses(drafts, search))

    def _hypotheses(
        self, drafts: list[Draft], search: DecodeHParams, progress: Advance | None = None
    ) -> list[list[Hypothesis]]:
        """A sentence with no matches has the search that it would have with no memory."""
        free = [draft.source for draft in drafts if not draft.request.matches]
        asked = [Asked(d.source, d.prompt, d.request.matches) for d in drafts if d.request.matches]
        wanted = steerings(asked, self._vocabulary, self._batches.log_probs) if asked else []
        found = iter(self._batches.search(free, search, progress))
        steered = iter(self._batches.search_with_matches(wanted, search, progress) if asked else ())
        return [next(steered if draft.request.matches else found) for draft in drafts]

    def _search_with_phrases(
        self, wanted: Sequence[PhraseConstraint], search: DecodeHParams
    ) -> list[list[Hypothesis]]:
        wider = search.updated({"beam_size": max(PHRASE_BEAM, search.beam_size)})
        continues_word = continuing_ids(self._vocabulary.target)
        return self._batches.search_with_phrases(wanted, continues_word, wider)

    def _read(self, drafts: list[Draft], found: list[list[Hypothesis]]) -> list[list[Draft]]:
        """Each one's hypotheses as text, with their faults."""
        read = [
            [self._draft(d, beam) for beam in own] for d, own in zip(drafts, found, strict=True)
        ]
        both = list(zip(itertools.chain(*read), itertools.chain(*found), strict=True))
        self._measure([(draft, beam) for draft, beam in both if self._may_be_stock(draft, beam)])
        for draft, _ in both:
            self._judge(draft)
        return read

    def _judge(self, draft: Draft) -> None:
        draft.faults = [(k, m) for k, check in self._checks.items() for m in check.find(draft)]

    def _may_be_stock(self, draft: Draft, hypothesis: Hypothesis) -> bool:
        """Measuring costs time, so the search's score must show the model unsure."""
        search, length = draft.request.search, len(hypothesis.ids) + 1
        offset = search.length_offset if self._batches.can_constrain else 0  # CTranslate2 has none
        nats = -hypothesis.score * ((offset + length) / (offset + 1)) ** search.alpha / length
        is_short = len(draft.request.text) <= SHORT_SOURCE and draft.text.count(" ") > 1
        return "stock" in self._checks and is_short and nats > UNSURE

    def _measure(self, found: list[tuple[Draft, Hypothesis]]) -> None:
        """How likely each is after its source, and after a full stop alone."""
        [nothing] = self._vocabulary.source.encode(["."])
        sources = [ids for d, _ in found for ids in (d.source, d.prompt.source(nothing))]
        targets = [[*beam.ids, EOS_ID] for _, beam in found for _ in range(2)]
        measured = iter(self._batches.log_probs(sources, targets))
        for draft, _ in found:
            draft.log_probs = next(measured), next(measured)

    def _draft(self, like: Draft, hypothesis: Hypothesis) -> Draft:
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
        for draft, alignment in zip(drafts, self._aligned(drafts), strict=True):
            missing = draft.missing()
            others = [phrase for phrase in draft.request.phrases if phrase not in missing]
            draft.edits = places_of(missing, others, alignment)

    def _aligned(self, drafts: list[Draft]) -> list[Alignment]:
        pairs = [(draft.request.text, draft.text) for draft in drafts]
        how = [draft.prompt for draft in drafts], self._vocabulary, self._batches.attention
        return aligned(pairs, *how) if pairs else []


def _is_alike(free: str, forced: Draft) -> bool:
    """Forced to write a term, a model may go on with any sentence that suits it."""
    texts = free, forced.text, " ".join(phrase.text for phrase in forced.request.phrases)
    before, after, given = ({w[:4] for w in re.findall(r"\w{4,}", own.lower())} for own in texts)
    return len(before - given) < 2 or 3 * len((before - given) & after) >= len(before - given)


def _wordings(source: str) -> list[str]:
    if len(source) > SHORT_SOURCE:
        return []
    body = source.rstrip(".!") or source
    wordings = body, f"{body}.", body[0].lower() + body[1:], f'"{source}"'
    return [own for own in dict.fromkeys(wordings) if own != source]


def _worded_like(source: str, wording: str, target: str) -> str:
    """The translation of another wording, with the source's capital and stop."""
    body = (QUOTES.sub("", target).strip() if wording == f'"{source}"' else target).rstrip(" .!")
    first = body[:1].upper() if source[0].isupper() else body[:1]
    return f"{first}{body[1:]}{source[len(source.rstrip('.!')) :]}"


def _joined(whole: Draft, parts: list[Draft]) -> Draft:
    """Each part has been checked by itself."""
    joined, texts = Draft(whole.request, whole.languages, whole.prompt, whole.source), list[str]()
    for part in filter(lambda part: part.text, parts):
        text = part.text.removeprefix(", ") if texts and texts[-1][-1] == "," else part.text
        texts += [" ", text] if texts and not is_unspaced(texts[-1][-1]) else [text]
        joined.score += part.score
        joined.faults += part.faults
        joined.notes += part.notes
    joined.text = "".join(texts)
    return joined


def _result(draft: Draft, source: str) -> Result:
    line = draft.request.line
    named = ((CHECKS[name].kind or name, message) for name, message in draft.faults)
    faults = dict.fromkeys([*draft.notes, *named])
    return Result(
        draft.text, draft.score, tuple(Doubt(line, *f, source, draft.text) for f in faults)
    )
