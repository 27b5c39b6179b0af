"""Making a direction's shortlist, once: from the run's own data, or from what its model writes."""

import hashlib
import itertools
import json
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.cache import cached
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.data.examples import side_of_shard
from t2t_repro.inference.engines import ctranslate2_model
from t2t_repro.inference.engines.shortlist import Shortlist, copies_in
from t2t_repro.inference.engines.tensorflow import TensorFlowEngine
from t2t_repro.inference.test_sets import data_of
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import Members, Run
from t2t_repro.run.exports import Export
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID, Prompt, Source, prompt_of

LIKELY = 2e-6  # the least share of a corpus's subwords that puts one on the list
SIGN = re.compile(r"[\W\d_]*|<0x..>")  # a subword with no letter, or a byte
ENOUGH_TOKENS = 10_000_000  # of a corpus, each of whose shards is a sample of the whole
PROBES, PROBES_AT_ONCE, COMMON_SUBWORDS = 256, 32, 4000
# Asked for a word and not allowed to stop, a model rambles on in the target's language.
RAMBLING = DecodeHParams(sampling_method="random", length_ratio=0, extra_length=24, min_length=20)
GREEDY, WORDS_IN_A_CHECK = DecodeHParams(beam_size=1, extra_length=12), 6
MISSED = 0.005  # the share of what it writes then that its list may lack
LONGEST = 0.6  # of the vocabulary: a list that must be longer shows an order not to be trusted
LISTS_KEPT = 256
REVISION = 1  # of the method: raising it renews what users have in their caches


class Way(NamedTuple):
    """A direction, as the model is told it."""

    prefix: tuple[int, ...] = ()
    forced: tuple[int, ...] = ()

    @classmethod
    def of(cls, prompt: Prompt) -> "Way":
        return cls(tuple(prompt.prefix), tuple(prompt.forced))


class Shortlists:
    """Those of one model. A `fixed` one is for an engine that cannot add to it for each sentence.

    That has the likely subwords of the source's language too, and is only for the sentences that
    need no others.
    """

    def __init__(self, run: Run, checkpoint: Checkpoint, fixed: bool) -> None:
        self._run, self._checkpoint, self._fixed = run, checkpoint, fixed
        self._task = registry.task_of(run)
        if self._task.is_constrained or self._task.continues:
            raise UserError("--shortlist is not for parsers, classifiers or language models.")
        self._vocabulary, self._copies = self._task.vocabulary, copies_in(self._task.vocabulary)
        if fixed:
            ctranslate2_model.check_shortlist(self._vocabulary)
        self._making, self._made = threading.Lock(), dict[Way, Shortlist]()

    @classmethod
    def of(cls, members: Members, is_asked: bool, fixed: bool) -> "Shortlists | None":
        """An export that has one uses it."""
        [(run, checkpoint), *others] = members
        if isinstance(run, Export):
            has_one = (run.path / ctranslate2_model.VOCABULARY_MAP).exists()
            if is_asked and not has_one:
                raise UserError(f"{run.path} has no shortlist. Export it again, with --shortlist.")
            return cls(run, checkpoint, fixed=True) if has_one else None
        if is_asked and others:
            raise UserError("--shortlist is for one model, and not for an ensemble.")
        return cls(run, checkpoint, fixed) if is_asked else None

    def for_source(self, source: Sequence[int]) -> Shortlist | None:
        """None if it must be searched in full."""
        shortlist = self.for_prompt(prompt_of(source))
        is_whole = len(shortlist.ids) == len(self._vocabulary.target)
        return None if is_whole or (self._fixed and not shortlist.covers(source)) else shortlist

    def for_prompt(self, prompt: Prompt) -> Shortlist:
        way = Way() if isinstance(self._run, Export) else Way.of(prompt)
        if way not in self._made:
            with self._making:
                self._made[way] = self._made.get(way) or Shortlist(self._ids(way), self._copies)
        return self._made[way]

    def for_export(self) -> Shortlist:
        """One list, for its usual direction and for every tag that a line may begin with."""
        tags = ["", *self._run.with_one_direction().settings.tags]
        lists = (self.for_prompt(self._vocabulary.prompt(tag)[0]).ids.tolist() for tag in tags)
        return Shortlist(itertools.chain(*lists), self._copies)

    def _ids(self, way: Way) -> Iterable[int]:
        if isinstance(self._run, Export):
            return ctranslate2_model.read_shortlist(self._run.path, self._vocabulary)

        def store(folder: Path) -> None:
            engine = "CTranslate2" if self._fixed else "TensorFlow"
            console.note(f"Making a shortlist for {engine}, once, in {folder.parent}.")
            (folder / "ids.json").write_text(json.dumps(ids := sorted(self._listed(way))))
            size = len(self._vocabulary.target)
            verdict = ", which is too many to save much time" * (len(ids) > LONGEST * size)
            console.note(f"It has {len(ids):,} of the {size:,} subwords{verdict}.")

        about: list = [REVISION, self._checkpoint.digest(), self._run.settings.vocabulary_sha256]
        about += [way, self._fixed, bool(data_of(self._run))]
        key = hashlib.sha256(json.dumps(about).encode()).hexdigest()[:24]
        with cached("shortlists", key, store, LISTS_KEPT) as path:
            return json.loads((path / "ids.json").read_bytes())

    def _listed(self, way: Way) -> set[int]:
        """A number or a sign may be written otherwise than in the source, so all those are kept."""
        pieces = enumerate(self._vocabulary.target.pieces())
        ids = {number for number, piece in pieces if SIGN.fullmatch(piece)}
        ids |= {PAD_ID, EOS_ID, UNKNOWN_ID, *way.forced, *self._copies[list(way.prefix)].tolist()}
        sources, targets = self._in_the_data(way)
        ids.update(_likely(targets))
        if self._fixed:
            ids.update(self._copies[_likely(sources)].tolist())
        # A model that began from another's weights knows more than its own data.
        if not targets.any() or self._run.settings.warm_start_from is not None:
            engine = TensorFlowEngine.open([(self._run, self._checkpoint)], self._task)
            for own in [way, *self._way_back(way)] if self._fixed else [way]:
                ids.update(self._written(own, engine))
        return ids

    def _in_the_data(self, way: Way) -> tuple[np.ndarray, np.ndarray]:
        """How often each id is in that direction's sources, and in its targets."""
        counts = np.zeros(len(self._copies)), np.zeros(len(self._vocabulary.target))
        data = data_of(self._run)
        order = (1, 0) if self._run.settings.problem.endswith(registry.REVERSED_SUFFIX) else (0, 1)
        for shard in data.shards if data else ():
            sides = [side_of_shard(shard, side) for side in order]
            is_its = _beginning(way.prefix, *sides[0]) & _beginning(way.forced, *sides[1])
            for total, (ids, starts) in zip(counts, sides, strict=True):
                weights = np.repeat(is_its, np.diff(starts, append=len(ids)))
                total += np.bincount(ids, weights, len(total))
            if counts[1].sum() > ENOUGH_TOKENS:
                break
        return counts

    def _written(self, way: Way, engine: TensorFlowEngine) -> list[int]:
        """The ids that are likeliest in the model's own text.

        That order can be poor, as where label smoothing has lifted the unused ids. So how far down
        it to go is settled on other text: the model's translations of random words.
        """
        rng, likelihoods = np.random.default_rng(0), np.zeros(len(self._vocabulary.target))
        for batch in self._probes(way, 1, rng):
            seeds = [(seed,) for seed in rng.integers(2**31, size=len(batch)).tolist()]
            found = engine.sample(batch, seeds, RAMBLING)
            likelihoods += engine.expected_counts(batch, [[*own.ids, EOS_ID] for [own] in found])
        written = list[int]()
        for batch in self._probes(way, WORDS_IN_A_CHECK, rng):
            for source, [own] in zip(batch, engine.search(batch, GREEDY), strict=True):
                written += {*own.ids} - {*self._copies[source].tolist(), *way.forced}
        least = np.quantile(likelihoods[written], MISSED) if written else 0
        kept = np.flatnonzero(likelihoods >= least).tolist()
        is_trusted = len(kept) <= LONGEST * len(likelihoods)
        return [*kept, *written] if is_trusted else [*range(len(likelihoods))]

    def _probes(self, way: Way, length: int, rng: np.random.Generator) -> Iterator[list[Source]]:
        """Batches of sources, each of so many common words."""
        side = self._vocabulary.source
        common = [side.decode([number]) for number in range(min(COMMON_SUBWORDS, len(side)))]
        words = [word for word in common if word.isalpha()] or common
        with console.counting("Asking the model", PROBES, "line") as progress:
            for batch in rng.choice(words, (PROBES // PROBES_AT_ONCE, PROBES_AT_ONCE, length)):
                lines = [f"{' '.join(own)}." for own in batch]
                yield list(map(Prompt(*way).source, side.encode(lines)))
                progress(len(lines))

    def _way_back(self, way: Way) -> list[Way]:
        """From the target's language to the source's, if the model can be asked for that."""
        pairs = dict.fromkeys(self._run.directions().pairs())
        ways = {pair: Way.of(self._vocabulary.prompt("", pair)[0]) for pair in pairs}
        backwards = {ways.get(pair[::-1]) for pair, own in ways.items() if own == way}
        return [own for own in backwards if own and own != way][:1]


def _likely(counts: np.ndarray) -> list[int]:
    return np.flatnonzero(counts > LIKELY * counts.sum()).tolist()


def _beginning(first: Sequence[int], ids: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Whether each sentence begins with those."""
    heads = ids.take(starts[:, None] + np.arange(len(first)), mode="clip")
    return np.all(heads == np.array(first), axis=1)
