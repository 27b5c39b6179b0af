"""The model and the search joined: each kind of work as a function from tensors to tensors."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from t2t_repro.config import DecodeHParams
from t2t_repro.model.context import Context
from t2t_repro.model.fast.cache import Cache
from t2t_repro.model.fast.kernels import softmax_and_normalizer
from t2t_repro.model.fast.shortlist import Columns, Shortlist
from t2t_repro.model.transformer import Transformer
from t2t_repro.search.beam_search import (
    IMPOSSIBLE,
    Alpha,
    Beams,
    Chooser,
    Constraint,
    Next,
    Scorer,
    beam_search,
    likeliest,
)
from t2t_repro.search.constraints import (
    Phrases,
    Rules,
    Script,
    ending_in_the_beam,
    scripted,
    without_repeats,
)
from t2t_repro.search.ensemble import Ensemble
from t2t_repro.search.sampling import at_random
from t2t_repro.search.steering import Matches, steered
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID


class Graphs:
    """Ids are padded. Of `hparams` it takes what shapes a graph, and the rest are arguments."""

    def __init__(
        self, models: Sequence[Transformer], constraint: Constraint | None, hparams: DecodeHParams
    ) -> None:
        self._model = Ensemble(models) if len(models) > 1 else models[0]
        self._constraint, self._hparams = constraint, hparams

    def search(
        self,
        inputs: tf.Tensor,
        alpha: Alpha,
        extra_length: tf.Tensor | int,
        n_best: tf.Tensor | int,
        forced: tf.Tensor | None = None,
        shortlist: tf.Tensor | None = None,
        added: tf.Tensor | None = None,
        choose: Chooser | None = None,
        matches: Matches | None = None,
    ) -> Beams:
        """`forced` has the ids that each translation begins with.

        With a `shortlist`, a sentence can have only those ids, and the ones `added` for it.
        """
        columns = Columns() if shortlist is None else Shortlist(shortlist, added)
        hparams = self._hparams
        limits = hparams.length_ratio * tf.math.count_nonzero(inputs, 1, dtype=tf.int32)
        limits += extra_length
        scorer, of_hypotheses, of_sentences = self._start(inputs, limits, forced, columns)
        if matches:
            matches = matches._replace(ids=columns.columns_of(matches.ids))
            scorer, of_hypotheses, of_sentences = steered(
                matches, scorer, of_hypotheses, of_sentences
            )
        if self._constraint and hparams.constrained:
            scorer, of_hypotheses = self._constraint(scorer, of_hypotheses, inputs, limits)
        choose = choose or (ending_in_the_beam if hparams.early_stopping else likeliest)
        rules = hparams.beam_size, alpha, n_best, hparams.length_offset, hparams.early_stopping
        found = beam_search(scorer, of_hypotheses, of_sentences, limits, *rules, choose)
        return found._replace(ids=columns.ids_of(found.ids))

    def sample(
        self,
        uniforms: tf.Tensor,
        temperature: tf.Tensor,
        inputs: tf.Tensor,
        alpha: tf.Tensor,
        extra_length: tf.Tensor,
        forced: tf.Tensor | None = None,
    ) -> Beams:
        choose = at_random(uniforms, temperature, self._hparams.sampling_keep_top_k)
        return self.search(inputs, alpha, extra_length, 1, forced, choose=choose)

    def search_with_matches(
        self,
        ids: tf.Tensor,
        rewards: tf.Tensor,
        firsts: tf.Tensor,
        inputs: tf.Tensor,
        alpha: tf.Tensor,
        extra_length: tf.Tensor,
        n_best: tf.Tensor,
        forced: tf.Tensor | None = None,
        shortlist: tf.Tensor | None = None,
        added: tf.Tensor | None = None,
    ) -> Beams:
        arguments = inputs, alpha, extra_length, n_best, forced, shortlist, added
        return self.search(*arguments, matches=Matches(ids, rewards, firsts))

    def search_with_phrases(
        self,
        inputs: tf.Tensor,
        limits: tf.Tensor,
        alpha: tf.Tensor,
        continues_word: tf.Tensor,
        phrases: tf.Tensor,
        deadlines: tf.Tensor,
        banned: tf.Tensor,
        forced: tf.Tensor | None = None,
    ) -> Beams:
        banks = Phrases(continues_word)
        rules = Rules(phrases, deadlines, banned)
        start = banks.start(*self._start(inputs, limits, forced, Columns()), rules)
        settings = self._hparams.beam_size, alpha, 1, self._hparams.length_offset
        return beam_search(*start, limits, *settings, choose=banks.choose)

    def log_probs(self, inputs: tf.Tensor, targets: tf.Tensor) -> list[tf.Tensor]:
        logits = self._model((inputs, targets))
        return [-tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)]

    def expected_counts(self, inputs: tf.Tensor, targets: tf.Tensor) -> list[tf.Tensor]:
        probabilities = tf.nn.softmax(self._model((inputs, targets)))
        return [tf.einsum("bt,btv->v", tf.cast(targets != PAD_ID, tf.float32), probabilities)]

    def attention(self, inputs: tf.Tensor, targets: tf.Tensor) -> list[tf.Tensor]:
        seen: dict[str, tf.Tensor] = {}
        self._model.hidden_states(inputs, targets, context=Context(observer=seen.__setitem__))
        layers = [seen[block.encdec_attention.path] for block in self._model.decoder.blocks]
        return [tf.stack([tf.reduce_mean(heads, axis=1) for heads in layers], axis=1)]

    def _start(
        self, inputs: tf.Tensor, limits: tf.Tensor, forced: tf.Tensor | None, columns: Columns
    ) -> tuple[Scorer, Any, Any]:
        """The first arguments of `beam_search`."""

        def scorer(last_ids: tf.Tensor, of_hypotheses: Any, of_sentences: Any) -> tuple[Next, Any]:
            logits, state = columns.step(self._model, last_ids, Cache(of_hypotheses, of_sentences))
            ends = tf.fill(tf.shape(last_ids), EOS_ID)
            _, normalizer = softmax_and_normalizer(lambda: logits, ends)
            if not self._hparams.allow_unk:
                logits += tf.one_hot(
                    UNKNOWN_ID, logits.shape[1] or tf.shape(logits)[1], IMPOSSIBLE, 0.0
                )
            return Next(logits, normalizer), state.of_hypotheses

        state = columns.start(self._model, inputs)
        start: tuple[Scorer, Any] = scorer, state.of_hypotheses
        if size := self._hparams.no_repeat_ngram_size:
            start = without_repeats(size, *start, tf.shape(inputs)[0])
        min_length, forces_end = self._hparams.min_length, not self._hparams.length_ratio
        if forced is None and not (min_length or forces_end):
            return *start, state.of_sentences
        first = inputs[:, :0] if forced is None else columns.columns_of(forced)
        script = Script(first, limits * int(forces_end))
        return scripted(script, min_length, *start, state.of_sentences)
