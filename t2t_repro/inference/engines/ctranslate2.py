"""CTranslate2 behind the engine interface. It has a search of its own, and needs no TensorFlow."""

import contextlib
import functools
import hashlib
import itertools
import json
import tempfile
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import ctranslate2
import numpy as np

from t2t_repro.base import console
from t2t_repro.base.cache import cached
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import MAX_PARALLEL_BATCHES, available_cores
from t2t_repro.config import MAX_SCORED_LENGTH, DecodeHParams
from t2t_repro.inference.engines import ctranslate2_model as conversion
from t2t_repro.inference.engines.ctranslate2_model import Quantization
from t2t_repro.inference.engines.engine import Hypothesis, Ids, Steering
from t2t_repro.inference.engines.shortlist import Shortlist
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import RESTORE, Run
from t2t_repro.run.exports import Export
from t2t_repro.tasks.translation import Task
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID, forced_of

MODELS_KEPT = 8  # in the user's cache, so that each is converted only once
BIAS = 0.6  # the share of each step's probability that goes to a match's next subword
RANKED = 2  # of the usual search's hypotheses, beside those that lean


class CTranslate2Engine:
    can_constrain = False

    def __init__(
        self,
        run: Run,
        checkpoint: Checkpoint,
        quantization: Quantization,
        task: Task,
        in_bulk: bool,
        callers: int = 1,
    ) -> None:
        self.parallel_batches = count = (
            min(MAX_PARALLEL_BATCHES, available_cores()) if in_bulk else 1
        )
        threads = {"inter_threads": count * callers, "intra_threads": available_cores() // count}
        how = {"compute_type": "int8"} if quantization == "int8" else {}  # also of a float export
        self._run, self._settings = run, how | threads
        self._folder = functools.partial(_converted, run, checkpoint, quantization)
        with self._folder() as path:
            self._translator = self._load(path)
        self._loading, self._with_list = threading.Lock(), dict[Shortlist, Any]()
        self._tag_last = run.settings.hparams.source_tag_last
        self._task, self._pieces = task, task.vocabulary.target.pieces()
        self._source_pieces = task.vocabulary.source.pieces()
        self._ids = {piece: number for number, piece in enumerate(self._pieces)}
        self._positions = conversion.positions(run.settings.hparams)
        if isinstance(run, Export):  # its search may not be the one that it was converted with
            self._positions = MAX_SCORED_LENGTH + 1

    def search(
        self, sources: Sequence[Ids], hparams: DecodeHParams, shortlist: Shortlist | None = None
    ) -> list[list[Hypothesis]]:
        """A call of CTranslate2 has one length limit, so the batch is given its largest.

        The few sentences whose search may have passed their own are searched again, with that.
        """
        if self._task.labels and hparams.constrained:
            return [self._ranked_labels(source, hparams) for source in sources]
        if self._task.writes_trees and hparams.constrained:
            raise UserError(
                "CTranslate2's search cannot be constrained. "
                "Give --decode_hparams=constrained=false, or use the TensorFlow engine."
            )
        limits = [min(hparams.limit(len(ids)), self._positions) for ids in sources]
        found: dict[int, list[Hypothesis]] = {}
        if hparams.alpha:  # with no penalty it has another rule for ending, which leaves no trace
            largest = max(limits)
            for row, beams in enumerate(self._search(sources, largest, hparams, shortlist)):
                if limits[row] == largest or _ended_before(limits[row], beams, hparams.beam_size):
                    found[row] = beams
        left = [row for row in range(len(sources)) if row not in found]
        for limit, alike in itertools.groupby(left, limits.__getitem__):
            rows = list(alike)
            again = self._search([sources[row] for row in rows], limit, hparams, shortlist)
            found.update(zip(rows, again, strict=True))
        return [found[row][: None if hparams.return_beams else 1] for row in range(len(sources))]

    def search_with_matches(
        self, wanted: Sequence[Steering], hparams: DecodeHParams, shortlist: object = None
    ) -> list[list[Hypothesis]]:
        """Its search takes no rewards. So a second leans to the best match, and they rank both.

        Both have the whole vocabulary.
        """
        sources, wider = [own.source for own in wanted], hparams.updated({"return_beams": True})
        found = [beams[:RANKED] for beams in self.search(sources, wider)]
        # A forced start would be only leant to as well.
        rows = [row for row, ids in enumerate(sources) if not forced_of(ids)]
        if rows and hparams.beam_size > 1:
            starts = (wanted[row].ids[1 : wanted[row].ids.index(EOS_ID) + 1] for row in rows)
            leaning = {"target_prefix": _spelt(starts, self._pieces), "prefix_bias_beta": BIAS}
            limits = [min(hparams.limit(len(sources[row])), self._positions) for row in rows]
            more = self._search([sources[row] for row in rows], max(limits), wider, None, **leaning)
            for row, limit, beams in zip(rows, limits, more, strict=True):
                found[row] += [own for own in beams if len(own.ids) < limit]
        ranked = (self._reranked(*own, hparams.alpha) for own in zip(wanted, found, strict=True))
        return [beams[: hparams.beam_size if hparams.return_beams else 1] for beams in ranked]

    def _reranked(
        self, wanted: Steering, beams: list[Hypothesis], alpha: float
    ) -> list[Hypothesis]:
        targets = list(dict.fromkeys((*beam.ids, EOS_ID) for beam in beams))
        measured, found = self.log_probs([wanted.source] * len(targets), targets), []
        for ids, values in zip(targets, measured, strict=True):
            total = np.minimum(np.add(values, wanted.gains(ids)), 0).sum()
            found.append(Hypothesis([*ids[:-1]], float(total) / len(ids) ** alpha))
        return sorted(found, key=lambda beam: -beam.score)

    def _ranked_labels(self, source: Ids, hparams: DecodeHParams) -> list[Hypothesis]:
        """Its search cannot be constrained, so each one is scored."""
        forced, offset = forced_of(source), hparams.length_offset
        labels = [[*forced, *ids] for ids in self._task.vocabulary.target.encode(self._task.labels)]
        found = self.log_probs([source] * len(labels), [[*ids, EOS_ID] for ids in labels])
        penalties = (((offset + len(own)) / (offset + 1)) ** hparams.alpha for own in found)
        scores = (sum(own[len(forced) :]) / p for own, p in zip(found, penalties, strict=True))
        ranked = sorted(map(Hypothesis, labels, scores), key=lambda own: -own.score)
        return ranked[: hparams.beam_size if hparams.return_beams else 1]

    def _search(
        self,
        sources: Sequence[Ids],
        limit: int,
        hparams: DecodeHParams,
        shortlist: Shortlist | None = None,
        **leaning: Any,
    ) -> list[list[Hypothesis]]:
        forced = [[self._pieces[number] for number in forced_of(ids)] for ids in sources]
        most = limit - (not hparams.length_ratio)  # it has no forced end, so it stops before that
        banned = [PAD_ID] if hparams.allow_unk else [PAD_ID, UNKNOWN_ID]
        results = (self._listing(shortlist) if shortlist else self._translator).translate_batch(
            self._read(sources),
            use_vmap=bool(shortlist),
            beam_size=hparams.beam_size,
            num_hypotheses=hparams.beam_size if hparams.return_beams or hparams.alpha else 1,
            length_penalty=hparams.alpha,
            max_input_length=0,
            **leaning or {"target_prefix": forced if any(forced) else None},
            max_decoding_length=most,
            min_decoding_length=min(max(hparams.min_length, 1 + max(map(len, forced))), most),
            suppress_sequences=[[self._pieces[number]] for number in banned],
            no_repeat_ngram_size=hparams.no_repeat_ngram_size,
            return_scores=True,
        )
        return [
            [
                Hypothesis([self._ids[piece] for piece in pieces], score)
                for pieces, score in zip(result.hypotheses, result.scores, strict=True)
            ]
            for result in results
        ]

    def search_with_phrases(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("CTranslate2's search cannot be constrained")

    def sample(self, sources: object, seeds: object, hparams: DecodeHParams) -> NoReturn:
        raise UserError(conversion.NO_SAMPLING)

    def log_probs(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[list[float]]:
        pairs = self._read(sources), _spelt(targets, self._pieces)
        return [r.log_probs for r in self._translator.score_batch(*pairs, max_input_length=0)]

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """It gives one layer's, and only from a search. That is made to write the target."""
        results = self._translator.translate_batch(
            self._read(sources),
            target_prefix=_spelt(targets, self._pieces),
            beam_size=1,
            max_input_length=0,
            max_decoding_length=min(max(map(len, targets)), self._positions),
            return_attention=True,
        )
        weights = []
        for source, target, result in zip(sources, targets, results, strict=True):
            found = np.array(result.attention[0], np.float32)[: len(target)]
            missing = (0, len(target) - len(found)), (0, len(source) - found.shape[1])
            weights.append(np.pad(found, missing)[None])
        return weights

    def _load(self, path: Path) -> Any:
        try:
            return ctranslate2.Translator(str(path), **self._settings)
        except (RuntimeError, ValueError) as error:
            remedy = RESTORE if path == self._run.path else "Remove it to convert again."
            raise UserError(f"{path} does not load ({error}). {remedy}") from None

    def _listing(self, shortlist: Shortlist) -> Any:
        """It reads a list only with the model, from the same folder. An export has its own."""
        if isinstance(self._run, Export):
            return self._translator
        if shortlist in self._with_list:  # it need not wait while another direction loads
            return self._with_list[shortlist]
        with self._loading:
            if shortlist not in self._with_list:
                with self._folder() as path, tempfile.TemporaryDirectory() as linked:
                    for file in path.iterdir():
                        Path(linked, file.name).symlink_to(file.resolve())
                    conversion.write_shortlist(shortlist, self._task.vocabulary, Path(linked))
                    self._translator = self._with_list[shortlist] = self._load(Path(linked))
            return self._with_list[shortlist]

    def _read(self, sources: Sequence[Ids]) -> list[list[str]]:
        if self._tag_last:
            sources = [[*ids[1:], ids[0], EOS_ID] for ids in sources]
        return _spelt(sources, self._source_pieces)


def _converted(
    run: Run, checkpoint: Checkpoint, quantization: Quantization
) -> contextlib.AbstractContextManager[Path]:
    def convert(folder: Path) -> None:
        console.note(f"Converting for CTranslate2, once, into {folder.parent}.")
        conversion.write(run, checkpoint, quantization, folder)

    if isinstance(run, Export):
        return contextlib.nullcontext(run.path)
    return cached("ctranslate2", _key(run, checkpoint, quantization), convert, MODELS_KEPT)


def _ended_before(limit: int, beams: list[Hypothesis], beam_size: int) -> bool:
    """CTranslate2 stops once `beam_size` hypotheses have ended. At the last step, all end."""
    return sum(len(beam.ids) + 1 < limit for beam in beams) == beam_size


def _spelt(sentences: Iterable[Ids], pieces: list[str]) -> list[list[str]]:
    """CTranslate2 adds the end of sentence itself."""
    return [[pieces[number] for number in ids[:-1]] for ids in sentences]


def _key(run: Run, checkpoint: Checkpoint, quantization: Quantization) -> str:
    hparams = run.settings.hparams
    ingredients = [
        conversion.REVISION,
        checkpoint.digest(),
        run.settings.vocabulary_sha256,
        [getattr(hparams, name) for name in hparams.architecture()],
        conversion.positions(hparams),
    ]
    return f"{hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:24]}-{quantization}"
