import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.training.update.loss import smoothed_loss
from t2t_repro.training.update.sampled_softmax import WHOLE, Sample

SIZE = 200
RNG = np.random.default_rng(0)
HIDDEN, TABLE = (tf.constant(RNG.normal(0, 0.5, (rows, 8)), tf.float32) for rows in (12, SIZE))
TARGETS = tf.constant([5, 5, 199, 17, 3, 80, 81, 1, 42, 1, 0, 0])


def loss_and_gradients(sample):
    with tf.GradientTape() as tape:
        tape.watch([HIDDEN, TABLE])
        loss = smoothed_loss(HIDDEN, TABLE, TARGETS, 0.1, sample=sample)
    return [loss, *tape.gradient(loss, [HIDDEN, TABLE])]


def sampled(size, seed, fixed_shape=False):
    return Sample(size, SIZE, TARGETS, tf.constant([seed, 1]), fixed_shape)


def test_the_written_gradient_is_that_of_the_sampled_loss():
    sample = sampled(40, 1)
    with tf.GradientTape() as tape:
        tape.watch([HIDDEN, TABLE])
        logits = tf.matmul(HIDDEN, TABLE, transpose_b=True)
        normalizer = tf.reduce_logsumexp(sample.weighted(tf.gather(logits, sample._ids, axis=1)), 1)
        means = tf.reduce_sum(logits * tf.one_hot(TARGETS, SIZE, 0.9, 0.1 / (SIZE - 1)), axis=1)
        loss = tf.reduce_sum((normalizer - means)[TARGETS != 0])
    _, *ours = loss_and_gradients(sample)
    for own, expected in zip(ours, tape.gradient(loss, [HIDDEN, TABLE]), strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-5)


def test_its_sum_is_the_whole_softmaxs_on_average():
    weights = np.exp(RNG.normal(size=(SIZE, 1))).astype(np.float32)
    samples = (sampled(40, seed) for seed in range(300))
    sums = [np.exp(own.weighted(np.log(own.rows(weights)).T)).sum() for own in samples]
    assert np.std(sums) > 0.05 * weights.sum()
    assert np.mean(sums) == pytest.approx(weights.sum(), rel=0.03)


def test_one_that_takes_every_id_is_the_whole():
    both = zip(loss_and_gradients(sampled(SIZE, 1)), loss_and_gradients(WHOLE), strict=True)
    for own, expected in both:
        np.testing.assert_allclose(own, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("size", "fixed_shape", "taken"), [(40, False, 40), (1, False, 10), (4, True, 15)]
)
def test_it_has_every_target_and_some_others(size, fixed_shape, taken):
    ids = sampled(size, 1, fixed_shape)._ids.numpy()
    assert len({*ids}) == len(ids) == taken
    assert {*ids} > {*TARGETS.numpy()}


def test_xla_compiles_it():
    def work(targets, seed):
        sample = Sample(40, SIZE, targets, seed, fixed_shape=True)
        return smoothed_loss(HIDDEN, TABLE, targets, 0.1, on_cpu=False, sample=sample)

    compiled = tf.function(work, jit_compile=True, autograph=False)(TARGETS, tf.constant([1, 2]))
    assert compiled.numpy() == pytest.approx(loss_and_gradients(WHOLE)[0].numpy(), rel=0.05)
