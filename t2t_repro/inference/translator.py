"""The one owner of inference. Requests go in, and results come out in order, with their doubts."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import Advance
from t2t_repro.config import DecodeHParams
from t2t_repro.inference import style
from t2t_repro.inference.alignment import Alignment, aligned
from t2t_repro.inference.batching import Batches
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.engines.engine import Engine, Hypothesis, Ids
from t2t_repro.inference.repairs import Ladder
from t2t_repro.inference.requests import Doubt, PairScore, Request, Result, windows
from t2t_repro.inference.shortlists import Shortlists
from t2t_repro.run.directory import Members
from t2t_repro.tasks.translation import Task
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import EOS_ID, Direction, forced_of, sources_of

Subwords = list[tuple[str, float]]  # each with its log-probability


class Translator:
    def __init__(
        self,
        engine: Engine,
        task: Task,
        max_length: int,
        directions: dict[str, list[str]] | None = None,
        threaded: bool = True,
        tag_last: bool = False,
        shortlists: Shortlists | None = None,
    ) -> None:
        """`directions` are the languages of each tag, and under "" those of a line with none."""
        self.task, self.vocabulary, self._max_length = task, task.vocabulary, max_length
        self.parallel_batches, self.can_constrain = engine.parallel_batches, engine.can_constrain
        parallel = engine.parallel_batches if threaded else 1
        self._batches = Batches(
            engine, parallel, tag_last, shortlists.for_source if shortlists else None
        )
        self._ladder = Ladder(self._batches, task, max_length, directions or {})

    @classmethod
    def open(
        cls, members: Members, options: EngineOptions, in_bulk: bool = False, callers: int = 1
    ) -> "Translator":
        """`in_bulk` gives each of a few cores its own batch: faster for many lines, slower for one.

        Several `callers` bring their own threads, `parallel_batches` each, and need not queue.
        """
        run = members[0][0]
        task = registry.task_of(run)
        shortlists = Shortlists.of(members, options.shortlist, fixed=options.name == "ctranslate2")
        console.note(f"Using {', with '.join(own.describe(c) for own, c in members)}.")
        engine = options.open(members, task, in_bulk, callers)
        max_length = min(own.settings.hparams.max_length for own, _ in members)
        directions = run.settings.tags | {"": run.settings.languages}
        tag_last = run.settings.hparams.source_tag_last
        return cls(engine, task, max_length, directions, callers == 1, tag_last, shortlists)

    def translate(
        self,
        requests: Iterable[Request],
        with_subwords: bool = False,
        progress: Advance | None = None,
    ) -> Iterator[list[Result]]:
        """For each request its results, best first. A blank line gets one blank result."""
        groups = itertools.groupby(requests, lambda r: (r.search, _is_checked(r)))
        for (search, is_checked), alike in groups:
            self.task.check_search(search)
            for window in windows(alike, lambda request: len(request.text)):
                if is_checked:
                    yield from self._ladder.translate(window, progress)
                else:
                    yield from self._unchecked(window, search, with_subwords)

    def score(
        self, pairs: Iterable[Pair], languages: Direction = None
    ) -> Iterator[PairScore | None]:
        """For each pair how unlikely its target is, or None if it is too long to tell."""
        for window in windows(pairs, lambda pair: len(pair[0]) + len(pair[1])):
            texts = [self.task.source(text) for text, _ in window]
            sources = sources_of(self.vocabulary, texts, languages)
            targets = self.vocabulary.target.encode([self.task.target(text) for _, text in window])
            parts = list(map(self.task.to_score, sources, targets))
            sides = ([part[side] for own in parts for part in own] for side in (0, 1))
            found = iter(self._batches.log_probs(*sides))
            for own in parts:
                values = [value for _ in own for value in next(found)]
                yield PairScore(values) if values else None

    def align(self, found: Sequence[tuple[Request, Result]]) -> list[Alignment]:
        """Which words of each translation come from which words of its source."""
        prompts = [self.vocabulary.prompt("", request.languages)[0] for request, _ in found]
        source, target = self.vocabulary.source, self.vocabulary.target
        pairs = [
            (style.as_read(asked.text, source), style.as_read(own.text, target))
            for asked, own in found
        ]
        return aligned(pairs, prompts, self.vocabulary, self._batches.attention)

    def search(self, sources: Sequence[Ids], search: DecodeHParams) -> list[list[Hypothesis]]:
        """The model's own hypotheses for sources that are encoded, with their ends of sentence."""
        self.task.check_search(search)
        return self._search(sources, [(1, 0)] * len(sources), search)

    def warm_up(self, *searches: DecodeHParams, languages: Direction = None) -> None:
        """Does each kind of work once, since the first time is slow."""
        ids = self.vocabulary.prompt("", languages)[0].source([len(self.vocabulary) // 2])
        for search in searches:
            self._batches.search(
                [ids], search.updated({"extra_length": 1 if search.length_ratio else 3})
            )
        self._ladder.warm_up(ids, searches[0])

    def _unchecked(
        self, window: list[Request], search: DecodeHParams, with_subwords: bool
    ) -> Iterator[list[Result]]:
        """The model's own output. A line that is too long for it is searched in parts."""
        prompted = [self.vocabulary.prompt(self.task.source(r.text), r.languages) for r in window]
        encoded = self.vocabulary.source.encode([text for _, text in prompted])
        most = self.task.longest_input(search, self._max_length)
        parts = [
            self.task.parts(text, ids, max(most - len(prompt.prefix) - 1, 1)) if ids else []
            for (prompt, text), ids in zip(prompted, encoded, strict=True)
        ]
        sources = [
            self.task.asking(p, ids)
            for (p, _), own in zip(prompted, parts, strict=True)
            for ids in own
        ]
        places = [
            (r.line, n) for r, own in zip(window, parts, strict=True) for n in range(len(own))
        ]
        found = self._search(sources, places, search)
        scored = self._subwords(sources, found, search) if with_subwords else itertools.repeat([])
        remaining = ([(beam, next(scored)) for beam in beams] for beams in found)
        for request, (prompt, _), ids, own in zip(window, prompted, encoded, parts, strict=True):
            beams = list(itertools.islice(remaining, len(own)))
            results = [self._joined(request.text, rank) for rank in zip(*beams, strict=False)]
            results = results or [self._joined(request.text, [])]
            if ids and own != [ids]:
                message = self.task.too_long(len(prompt.source(ids)), most)
                doubt = Doubt(request.line, "long", message, request.text, results[0].text)
                results = [result._replace(doubts=(doubt,)) for result in results]
            yield results

    def _search(
        self, sources: Sequence[Ids], places: list[tuple[int, int]], search: DecodeHParams
    ) -> list[list[Hypothesis]]:
        if search.samples:
            return self._batches.sample(sources, places, search)
        return self._batches.search(sources, search)

    def _subwords(
        self, sources: Sequence[Ids], found: list[list[Hypothesis]], search: DecodeHParams
    ) -> Iterator[Subwords]:
        """Of each hypothesis in turn. One that was cut off has no end of sentence."""
        inputs = [ids for ids, beams in zip(sources, found, strict=True) for _ in beams]
        outputs = _ended(beam.ids for beams in found for beam in beams)
        names, log_probs = self.vocabulary.target.pieces(), self._batches.log_probs(inputs, outputs)
        for source, ids, values in zip(inputs, outputs, log_probs, strict=True):
            subwords = [(names[i], value) for i, value in zip(ids, values, strict=False)]
            yield subwords[: search.limit(len(source)) - len(forced_of(source))]

    def _joined(self, line: str, parts: Sequence[tuple[Hypothesis, Subwords]]) -> Result:
        """A line's k-th result is made of its parts' k-th, and has their total score."""
        written = [self.vocabulary.decode(beam.ids) for beam, _ in parts]
        text, is_mended = self.task.output(line, written)
        score = sum((beam.score for beam, _ in parts), 0.0)
        return Result(text, score, (), is_mended, tuple(s for _, own in parts for s in own))


def _is_checked(request: Request) -> bool:
    return request.search.repair or request.checked or bool(request.phrases or request.matches)


def _ended(sentences: Iterable[list[int]]) -> list[list[int]]:
    return [[*ids, EOS_ID] for ids in sentences]
