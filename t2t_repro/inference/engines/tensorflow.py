"""Our own model and search as an engine. It feeds the graphs of `search/graphs.py`.

Those are traced in this process, or come ready from the user's cache. Only tracing imports
TensorFlow's Python package.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from t2t_repro import registry
from t2t_repro.base.errors import as_user_error
from t2t_repro.base.runtime import Threads, start_tensorflow
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.engines import stored_graphs
from t2t_repro.inference.engines.engine import Hypothesis, Ids, PhraseConstraint, Seed, Steering
from t2t_repro.inference.engines.shortlist import Shortlist
from t2t_repro.run.directory import Members
from t2t_repro.tasks.translation import Task
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, forced_of, pad

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer

# Searches that differ only in these share a graph.
NOT_IN_GRAPH = {"alpha", "extra_length", "return_beams", "sampling_temp", "seed"}
NOT_IN_GRAPH |= {"batch_tokens", "write_beam_scores", "repair", "max_input_size"}
NO_MEMORY = "out of memory while decoding."


class Runner(Protocol):
    parallel_batches: int

    def run(self, graph: str, settings: dict[str, Any], *arguments: Any) -> list[np.ndarray]:
        """Calls that method of `Graphs`, with those of `DecodeHParams`. May raise MemoryError.

        An argument is an array, or None.
        """


class TensorFlowEngine:
    can_constrain = True

    def __init__(self, runner: Runner) -> None:
        self._runner, self.parallel_batches = runner, runner.parallel_batches

    @classmethod
    def open(
        cls, members: Members, task: Task, in_bulk: bool = False, precision: str = "float32"
    ) -> "TensorFlowEngine":
        threads = Threads.one_per_op() if in_bulk else Threads.sharing_each_op()
        if stored_graphs.suit(members):
            return cls(stored_graphs.StoredGraphs(members, task, threads, precision))
        start_tensorflow()
        threads.settle()
        models = [
            registry.task_of(run).load_model(run.settings.hparams, checkpoint, precision)
            for run, checkpoint in members
        ]
        return cls.of_models(models, task)

    @classmethod
    def of_models(cls, models: Sequence["Transformer"], task: Task) -> "TensorFlowEngine":
        """It follows their weights as they change."""
        from t2t_repro.inference.engines import tracing

        return cls(tracing.TracedGraphs(models, task.constraint()))

    def search(
        self, sources: Sequence[Ids], hparams: DecodeHParams, shortlist: Shortlist | None = None
    ) -> list[list[Hypothesis]]:
        n_best = np.int32(hparams.beam_size if hparams.return_beams else 1)
        arguments = *_search_arguments(sources, hparams), n_best, _forced(sources)
        listed = (shortlist.ids, pad([*map(shortlist.own, sources)])) if shortlist else ()
        return self._search("search", hparams, *arguments, *listed)

    def search_with_phrases(
        self, wanted: Sequence[PhraseConstraint], continues_word: np.ndarray, hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        sources, phrases, deadlines, banned, limits = zip(*wanted, strict=True)
        longest = max(len(ids) for own in phrases for ids in own)
        padded = np.zeros((len(wanted), max(map(len, phrases)), longest + 1), np.int32)
        for rows, own in zip(padded, map(pad, phrases), strict=True):
            rows[: own.shape[0], : own.shape[1]] = own
        arguments = pad(sources), np.array(limits, np.int32), np.float32(hparams.alpha)
        rules = continues_word, padded, pad(deadlines), pad(banned)
        return self._search("search_with_phrases", hparams, *arguments, *rules, _forced(sources))

    def search_with_matches(
        self, wanted: Sequence[Steering], hparams: DecodeHParams, shortlist: Shortlist | None = None
    ) -> list[list[Hypothesis]]:
        sources, ids = [own.source for own in wanted], pad([own.ids for own in wanted])
        rewards, firsts = np.zeros(ids.shape, np.float32), np.zeros_like(ids)
        for row, own in enumerate(wanted):
            rewards[row, : len(own.rewards)] = own.rewards
            _, first, inverse = np.unique(ids[row], return_index=True, return_inverse=True)
            firsts[row] = first[inverse]
        n_best = np.int32(hparams.beam_size if hparams.return_beams else 1)
        arguments = *_search_arguments(sources, hparams), n_best, _forced(sources)
        if shortlist:
            added = pad([[*{*shortlist.own(own.source), *own.ids}] for own in wanted])
            arguments = *arguments, shortlist.ids, added
        return self._search("search_with_matches", hparams, ids, rewards, firsts, *arguments)

    def sample(
        self, sources: Sequence[Ids], seeds: Sequence[Seed], hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        longest = hparams.limit(max(map(len, sources)))
        uniforms = np.stack([np.random.default_rng(seed).random(longest) for seed in seeds])
        arguments = np.float32(hparams.sampling_temp), *_search_arguments(sources, hparams)
        hparams = hparams.updated({"beam_size": 1})
        return self._search("sample", hparams, uniforms, *arguments, _forced(sources))

    def log_probs(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[list[float]]:
        rows = self._of_pairs("log_probs", sources, targets).tolist()
        return [row[: len(ids)] for row, ids in zip(rows, targets, strict=True)]

    def expected_counts(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> np.ndarray:
        """Each id's probability, summed over all places of the targets."""
        return self._of_pairs("expected_counts", sources, targets)

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        rows = zip(self._of_pairs("attention", sources, targets), sources, targets, strict=True)
        return [row[:, : len(target), : len(source)] for row, source, target in rows]

    def _search(
        self, graph: str, hparams: DecodeHParams, *arguments: Any
    ) -> list[list[Hypothesis]]:
        """The graph gives [sentences, beams, length] and [sentences, beams], with empty places."""
        settings = {name: v for name, v in vars(hparams).items() if name not in NOT_IN_GRAPH}
        advice = f"Lower batch_tokens={hparams.batch_tokens}, or beam_size."
        with as_user_error(f"{NO_MEMORY} {advice}", MemoryError):
            ids, scores = self._runner.run(graph, settings, *arguments)
        return [
            [
                Hypothesis([i for i in own if i not in (PAD_ID, EOS_ID)], score)
                for own, score in zip(*sentence, strict=True)
                if math.isfinite(score)
            ]
            for sentence in zip(ids.tolist(), scores.tolist(), strict=True)
        ]

    def _of_pairs(self, graph: str, sources: Sequence[Ids], targets: Sequence[Ids]) -> np.ndarray:
        advice = "Free the device, or hide it with CUDA_VISIBLE_DEVICES=."
        with as_user_error(f"{NO_MEMORY} {advice}", MemoryError):
            return self._runner.run(graph, {}, pad(sources), pad(targets))[0]


def _search_arguments(sources: Sequence[Ids], hparams: DecodeHParams) -> tuple[Any, ...]:
    return pad(sources), np.float32(hparams.alpha), np.int32(hparams.extra_length)


def _forced(sources: Sequence[Ids]) -> np.ndarray | None:
    return pad(forced) if any(forced := list(map(forced_of, sources))) else None
