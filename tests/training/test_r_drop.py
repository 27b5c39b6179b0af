import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.model.fast.layout import PADDED, Packed
from t2t_repro.training.update.gradient import contrast, twice
from t2t_repro.training.update.loss import smoothed_loss
from tests.random_models import random_ids
from tests.training.test_train_step import BUCKETS, PLAIN, applied_gradient, make_train_step

ALPHA = 3.0
TARGETS = twice(random_ids([9, 2, 20, 5]))  # more padding than a packed layout keeps


def divergence(p_logits, q_logits):
    log_p, log_q = tf.nn.log_softmax(p_logits), tf.nn.log_softmax(q_logits)
    return tf.reduce_sum(tf.exp(log_p) * (log_p - log_q), axis=-1)


def held_fixed(p, q):
    return ALPHA * (divergence(tf.stop_gradient(q), p) + divergence(tf.stop_gradient(p), q))


def as_published(p, q):
    return ALPHA / 2 * (divergence(q, p) + divergence(p, q))


def gradients(loss, apart):
    """For two passes whose hidden states are so far apart."""
    rng = np.random.default_rng(0)
    hidden = np.tile(rng.normal(size=(4, 20, 8)), (2, 1, 1)) + rng.normal(0, apart, (8, 20, 8))
    arguments = [tf.constant(x, tf.float32) for x in (hidden, rng.normal(size=(23, 8)))]
    with tf.GradientTape() as tape:
        tape.watch(arguments)
        value = loss(*arguments)
    return np.concatenate(
        [np.ravel(tf.convert_to_tensor(g)) for g in tape.gradient(value, arguments)]
    )


def ours(layout, alpha=ALPHA):
    def loss(hidden, table):
        rows = tf.reshape(layout.pack(hidden), [-1, 8])
        ids = tf.reshape(layout.pack(TARGETS[..., None]), [-1])
        return smoothed_loss(rows, table, ids, 0.1, mix=contrast(alpha, layout, TARGETS))

    return loss


def plain(term):
    def loss(hidden, table):
        return tf.reduce_sum(term(*tf.split(hidden @ tf.transpose(table), 2))[TARGETS[:4] != 0])

    return loss


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("term", "apart", "tolerance"), [(held_fixed, 1.0, 1e-5), (as_published, 0.003, 0.02)]
)
def test_it_adds_the_gradient_of_the_divergence_between_the_passes(packed, term, apart, tolerance):
    layout = Packed(TARGETS, 1) if packed else PADDED
    added = gradients(ours(layout), apart) - gradients(ours(layout, 0), apart)
    expected = gradients(plain(term), apart)
    assert np.linalg.norm(added - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.usefixtures("eagerly")
def test_only_dropout_makes_the_passes_differ_and_the_loss_leaves_their_divergence_out():
    def update(overrides):
        train_step = make_train_step(f"{PLAIN},{overrides}")
        return train_step.update(BUCKETS, 1, rate=0.0).loss, applied_gradient(train_step)

    once, twice = update(""), update("r_drop_alpha=3")
    assert twice[0] == pytest.approx(once[0], rel=1e-5)
    np.testing.assert_allclose(twice[1], once[1], atol=1e-5)

    weak, strong = (update(f"layer_prepostprocess_dropout=0.2,r_drop_alpha={a}") for a in (1, 5))
    assert strong[0] == pytest.approx(weak[0], rel=1e-5)
    assert np.linalg.norm(strong[1] - weak[1]) > 0.1 * np.linalg.norm(weak[1])
