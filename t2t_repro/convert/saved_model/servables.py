"""SavedModels, whose graphs do the Translator's batching and text handling around the search."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
import tensorflow_text

from t2t_repro.base.runtime import MIN_SEARCHES
from t2t_repro.config import DecodeHParams
from t2t_repro.convert.saved_model.tokenizers import graph_tokenizer
from t2t_repro.inference.engines.shortlist import Shortlist
from t2t_repro.model.transformer import Transformer
from t2t_repro.search.beam_search import Constraint
from t2t_repro.search.graphs import Graphs
from t2t_repro.tasks.translation import Task
from t2t_repro.text.segmentation import CLOSERS, SPACED_STOPS, UNSPACED_STOPS
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID
from t2t_repro.text.vocabulary_kinds import tags_of

SPACE = r"[\p{Z}\t-\r\x1c-\x1f\x{85}]"  # Python's \s, in RE2
SPACE_OR_CONTROL = r"[\p{Z}\p{Cc}]"


class Found(NamedTuple):
    ids: list[tf.RaggedTensor]  # for each beam, [sources, length], without the end of sentence
    scores: tf.Tensor  # [sources, beams]


def search_in_batches(
    model: Transformer,
    constraint: Constraint | None,
    hparams: DecodeHParams,
    forced: Sequence[int] | None,
    shortlist: Shortlist | None,
    sources: tf.RaggedTensor,
) -> Found:
    """Makes the batches of the Translator on a CPU, and searches two at a time.

    If `forced` is None, each source is a prompt, and forces itself.
    """
    lengths = tf.cast(sources.row_lengths(), tf.int32)
    count, order = tf.size(lengths), tf.argsort(lengths, direction="DESCENDING", stable=True)
    costs = hparams.limit(lengths + 1) * hparams.beam_size
    even_share = tf.reduce_max(costs) * ((count + MIN_SEARCHES - 1) // MIN_SEARCHES)
    budget = tf.minimum(hparams.batch_tokens // MIN_SEARCHES, even_share)
    beams = hparams.beam_size if hparams.return_beams else 1
    graphs = Graphs([model], constraint, hparams)

    def one_batch(start: tf.Tensor, so_far: list[tf.TensorArray]) -> tuple:
        size = tf.maximum(budget // costs[order[start]], 1)
        rows = order[start : start + size]
        inputs = tf.pad(tf.gather(sources, rows).to_tensor(), [[0, 0], [0, 1]])
        first, given = inputs, tf.gather(lengths, rows)
        if forced is not None:
            inputs += tf.one_hot(given, tf.shape(inputs)[1], EOS_ID, 0)
            first = tf.tile([list(forced)], [tf.size(rows), 1]) if forced else None
            given = tf.fill(tf.shape(rows), len(forced))
        listed = (
            (tf.constant(shortlist.ids), tf.gather(shortlist.copies, inputs)) if shortlist else ()
        )
        ids, scores = graphs.search(
            inputs, hparams.alpha, hparams.extra_length, beams, first, *listed
        )
        ids = tf.where(tf.range(tf.shape(ids)[2]) < given[:, None, None], PAD_ID, ids)
        parts = ids[ids > EOS_ID], tf.math.count_nonzero(ids > EOS_ID, axis=2), scores
        appended = zip(so_far, parts, strict=True)
        return start + size, [a.write(a.size(), tf.reshape(part, [-1])) for a, part in appended]

    empty = [_growing_vector(dtype) for dtype in (tf.int32, tf.int64, tf.float32)]
    # TensorFlow runs a loop's iterations side by side only if they read no variable.
    with keras.StatelessScope([(w, tf.identity(w.value)) for w in model.trainable_weights]):
        _, filled = tf.while_loop(
            lambda start, _: start < count,
            one_batch,
            (0, empty),
            parallel_iterations=MIN_SEARCHES,
        )
    ids, id_counts, scores = (vector.concat() for vector in filled)
    hypotheses = tf.RaggedTensor.from_row_lengths(ids, id_counts, validate=False)
    places = tf.math.invert_permutation(order)
    return Found(
        [tf.gather(hypotheses, places * beams + beam) for beam in range(beams)],
        tf.gather(tf.reshape(scores, [-1, beams]), places),
    )


def _growing_vector(dtype: tf.DType) -> tf.TensorArray:
    array = tf.TensorArray(dtype, 0, dynamic_size=True, infer_shape=False, element_shape=[None])
    return array.write(0, tf.zeros([0], dtype))  # `concat` fails on an array with no element


class Servable(tf.Module):
    """A subclass defines `_serve`, from its `signature` to named outputs."""

    signature = tf.TensorSpec([None], tf.string, "text")

    def __init__(
        self,
        model: Transformer,
        hparams: DecodeHParams,
        task: Task,
        shortlist: Shortlist | None = None,
    ) -> None:
        super().__init__()
        # Only the weights are tracked, each once. The layers stay out of sight, in the closure.
        self.weights = [weight.value for weight in model.named_weights().values()]
        forced = None if task.continues else task.vocabulary.prompt("")[0].forced
        self.search = lambda ids: search_in_batches(
            model, task.constraint(), hparams, forced, shortlist, ids
        )
        self._prefix = np.array([task.vocabulary.prefix], np.int32)
        self._tags = np.array([*tags_of(task.vocabulary).values()], np.int32)
        reserved = 1 if self._tags.size else self._prefix.size
        most = task.max_line_length or model.hparams.max_length
        self._longest = max(task.longest_input(hparams, most) - reserved - 1, 1)  # and the end
        self._cuts = task.cuts_input
        self._kept = slice(-self._longest, None) if task.continues else slice(self._longest)
        self._return_beams = hparams.return_beams
        self._splitting, self._vocab_size = not task.max_line_length, model.vocab_size
        self.serve = tf.function(self._serve, [self.signature], autograph=False)
        if self.signature.dtype == tf.string:
            self.tokenizer = graph_tokenizer(task.vocabulary)

    def translate_in_pieces(
        self, ids: tf.RaggedTensor, lines: tf.Tensor | None = None
    ) -> tuple[Found, tf.Tensor]:
        """Cuts each row into pieces that fit the model, of which a blank row has none.

        Returns the pieces' translations, and the row of each piece. Rows with the same number in
        `lines` share the tag that the first of them may begin with.
        """
        prefixes = tf.RaggedTensor.from_tensor(tf.tile(self._prefix, [ids.nrows(), 1]))
        if self._tags.size:
            ids, prefixes = self._tags_apart(ids, tf.range(ids.nrows()) if lines is None else lines)
        ids = ids[:, self._kept] if self._cuts else ids
        starts = tf.ragged.range(
            ids.row_starts(), ids.row_limits(), tf.cast(self._longest, tf.int64)
        )
        pieces = tf.RaggedTensor.from_row_starts(ids.values, starts.values, validate=False)
        if self._prefix.size or self._tags.size:
            pieces = tf.concat([tf.gather(prefixes, starts.value_rowids()), pieces], axis=1)
        return self.search(pieces), starts.value_rowids()

    def _tags_apart(self, ids: tf.RaggedTensor, lines: tf.Tensor) -> tuple[tf.RaggedTensor, ...]:
        """Each row without a tag at its start, and its line's tag or else the usual one."""
        first, heads = ids[:, :1].to_tensor(shape=[None, 1]), tf.searchsorted(lines, lines)
        is_tag = tf.reduce_any(first == self._tags, axis=1)
        own = tf.where(is_tag[:, None], first, self._prefix.sum(dtype=np.int32))
        skipped = tf.cast(is_tag & (heads == tf.range(tf.size(heads))), tf.int64)
        rest = tf.gather(ids.values, tf.ragged.range(ids.row_starts() + skipped, ids.row_limits()))
        return rest, tf.RaggedTensor.from_tensor(tf.gather(own, heads), padding=0)

    def outputs(self, **by_beam: tf.Tensor) -> dict[str, tf.Tensor]:
        return by_beam if self._return_beams else {name: t[:, 0] for name, t in by_beam.items()}


class IdsToIds(Servable):
    """Uses stock TensorFlow ops only."""

    signature = tf.TensorSpec([None, None], tf.int32, "ids")

    def _serve(self, ids: tf.Tensor) -> dict[str, tf.Tensor]:
        count = tf.shape(ids, tf.int64)[0]
        known = tf.reduce_all((ids >= 0) & (ids < self._vocab_size), axis=1, keepdims=True)
        if not self._splitting:
            known &= tf.math.count_nonzero(ids > EOS_ID, axis=1, keepdims=True) <= self._longest
        ids *= tf.cast(known, tf.int32)
        found, rows = self.translate_in_pieces(tf.ragged.boolean_mask(ids, ids > EOS_ID))

        def joined(pieces: tf.RaggedTensor) -> tf.RaggedTensor:
            owners = tf.gather(rows, pieces.value_rowids())
            return tf.RaggedTensor.from_value_rowids(pieces.values, owners, count, validate=False)

        beams = [joined(beam) for beam in found.ids]
        width = tf.reduce_max([beam.bounding_shape(axis=1) for beam in beams])
        padded = tf.stack(
            [beam.to_tensor(shape=tf.stack([count, width])) for beam in beams], axis=1
        )
        scores = tf.math.unsorted_segment_sum(found.scores, rows, count)
        return self.outputs(ids=padded, scores=tf.where(known, scores, float("nan")))


class TextToText(Servable):
    def _serve(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        count = tf.size(text, tf.int64)
        sentences = self._split_long_lines(normalized(text))
        ids = self.tokenizer.tokenize(sentences.values)
        found, rows = self.translate_in_pieces(ids, sentences.value_rowids())
        lines = tf.gather(sentences.value_rowids(), rows)

        beams = [self.tokenizer.detokenize(beam) for beam in found.ids]
        joined = tf.strings.unsorted_segment_join(tf.stack(beams, axis=1), lines, count, " ")
        return self.outputs(
            text=tf.strings.strip(tf.strings.regex_replace(joined, f"{SPACE_OR_CONTROL}+", " ")),
            scores=tf.math.unsorted_segment_sum(found.scores, lines, count),
        )

    def _split_long_lines(self, lines: tf.Tensor) -> tf.RaggedTensor:
        lines = tf.strings.regex_replace(lines, f"{SPACE}+", " ")
        end = f"([{SPACED_STOPS}][{CLOSERS}]? |[{UNSPACED_STOPS}])"
        too_long = self.tokenizer.tokenize(lines).row_lengths() > self._longest
        too_long &= not self._cuts
        marked = tf.where(too_long, tf.strings.regex_replace(lines, end, "\\1\n"), lines)
        return tf.strings.split(marked, "\n")


class PromptToText(Servable):
    """A language model's. Spaces and line breaks stay as they are."""

    def _serve(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        count = tf.size(text, tf.int64)
        found, rows = self.translate_in_pieces(self.tokenizer.tokenize(normalized(text)))
        beams = tf.stack([self.tokenizer.detokenize(beam) for beam in found.ids], axis=1)
        return self.outputs(
            text=tf.strings.unsorted_segment_join(beams, rows, count),
            scores=tf.math.unsorted_segment_sum(found.scores, rows, count),
        )


def normalized(text: tf.Tensor) -> tf.Tensor:
    """As the line reader gives it, except that bad bytes cannot be refused."""
    valid = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")
    return tensorflow_text.normalize_utf8(valid, "NFC")
