"""From a configured run to its data, and to the batches that it trains on."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.data.examples import lengths_in
from t2t_repro.data.generation import ensure_data
from t2t_repro.data.pipeline import Pipeline, Position, buckets_per_update
from t2t_repro.data.subword_dropout import SubwordDropout
from t2t_repro.text.characters import CharacterVocabulary
from t2t_repro.text.mapped import MappedVocabulary
from t2t_repro.training.setup.config import TrainingConfig


class Feed:
    """Writes nothing but data."""

    def __init__(self, config: TrainingConfig, replicas: int = 1) -> None:
        self.data = ensure_data(
            config.problem,
            config.options.data_dir,
            config.options.tmp_dir,
            config.settings.vocab_size,
            config.vocabulary,
            config.begun.data_fingerprint if config.begun else None,
            config.teacher,
            config.selection,
        )
        self.config = config.fitted_to(self.data)
        settings, self._reverse = self.config.settings, config.problem.reverse
        self.task = registry.TASKS[settings.task](
            self.data.vocabulary(), registry.model(settings.model), settings
        )
        self.hparams = self._in_target_tokens(settings.hparams.on_replicas(replicas))
        self._check_directions()

    @functools.cached_property
    def pipeline(self) -> Pipeline:
        vocabulary, rate = self.task.vocabulary, self.hparams.subword_dropout
        can_split = rate and vocabulary.kind != CharacterVocabulary.kind
        dropout = SubwordDropout(vocabulary, rate) if can_split else None
        seed, kind = self.config.settings.random_seed, self.task.pipeline_class()
        pipeline = kind(self.data.shards, self.hparams, seed, self._reverse, dropout)
        for line in self.task.describe_lengths(self.data, self._reverse):
            console.note(line)
        return pipeline

    def first_epoch(self) -> tf.data.Dataset:
        """Its buckets, in the order of training."""
        pipeline, ids = self.pipeline, tf.TensorSpec([None, None], tf.int32)

        def buckets() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for bucket, position in pipeline.buckets(Position()):
                if position.shard >= len(pipeline.shards):
                    return
                yield bucket.inputs, bucket.targets

        return tf.data.Dataset.from_generator(buckets, output_signature=(ids, ids))

    def _check_directions(self) -> None:
        """A pair is reversed by swapping its ids, so its two sides must be spelt alike."""
        settings = self.config.settings
        is_imported = settings.vocabulary_kind == MappedVocabulary.kind
        is_plain = settings.task == "translation" and not (settings.tags or is_imported)
        if self.hparams.both_directions_steps and not is_plain:
            raise UserError(
                "both_directions_steps is for translation without tags or an imported vocabulary. "
                "Give --hparams=both_directions_steps=0."
            )

    def _in_target_tokens(self, hparams: HParams) -> HParams:
        if not hparams.count_longer_side or hparams.decoder_only:
            return hparams
        inputs, targets = lengths_in(self.data.shards[0])[:: -1 if self._reverse else 1]
        inputs = np.minimum(inputs, hparams.max_input_seq_length or hparams.max_length)
        share = targets.sum() / np.maximum(inputs, targets).sum()
        buckets = buckets_per_update(hparams)
        each = math.ceil(share * hparams.tokens_per_update / buckets)
        return hparams.updated({"tokens_per_update": each * buckets, "tokens_per_bucket": each})
