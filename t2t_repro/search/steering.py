"""Beyond the paper: a search that prefers the n-grams of similar sentences' translations.

After Zhang et al. 2018. A reward can make a subword certain, but no more, so scores never rise.
Nor does it lower the others: a search would then leave a match early, to avoid a later loss.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from t2t_repro.config import REWARDED_NGRAM
from t2t_repro.search.beam_search import Next, Scorer
from t2t_repro.search.constraints import for_each_hypothesis


class Matches(NamedTuple):
    """Each sentence's matches, end to end. All are [sentences, length], and padded."""

    ids: tf.Tensor
    rewards: tf.Tensor
    firsts: tf.Tensor  # the first place that has the same id


def steered(
    matches: Matches, scorer: Scorer, of_hypotheses: Any, of_sentences: Any
) -> tuple[Scorer, Any, Any]:
    """A hypothesis's state gains, for each place, how many ids before it are its own last."""

    def biased(last_ids: tf.Tensor, states: Any, shared: Any) -> tuple[Next, Any]:
        (logits, normalizer), own = scorer(last_ids, states[0], shared[0])
        ids, rewards, firsts = (for_each_hypothesis(x, last_ids) for x in shared[1])
        runs = tf.where(ids == last_ids[:, None], states[1] + 1, 0.0)
        runs = tf.pad(runs[:, :-1], [[0, 0], [1, 0]])
        rows = tf.broadcast_to(tf.range(tf.shape(ids)[0])[:, None], tf.shape(ids))
        earned = rewards * tf.minimum((runs + 1) / REWARDED_NGRAM, 1)
        gains = tf.tensor_scatter_nd_max(
            tf.zeros_like(rewards), tf.stack([rows, firsts], 2), earned
        )
        surprises = normalizer[:, None] - tf.gather(logits, ids, batch_dims=1)
        gains = tf.minimum(gains, surprises)
        logits = tf.tensor_scatter_nd_add(logits, tf.stack([rows, ids], 2), gains)
        return Next(logits, normalizer), (own, runs)

    start = tf.zeros_like(matches.rewards) + REWARDED_NGRAM  # nothing before the start could differ
    return biased, (of_hypotheses, start), (of_sentences, matches)
