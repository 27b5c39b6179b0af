import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.training.update.loss import smoothed_loss


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("size", [1, 30])  # large logits would overflow a naive softmax
@pytest.mark.parametrize("on_cpu", [True, False])
def test_loss_and_gradient_are_those_of_the_kl_divergence(smoothing, size, on_cpu):
    rng = np.random.default_rng(0)
    hidden, table = rng.normal(size=(6, 8)) * size, rng.normal(size=(11, 8))
    targets = np.array([3, 0, 1, 10, 3, 0])
    wanted = np.full((6, 11), smoothing / 10)
    wanted[range(6), targets] = 1 - smoothing
    logits = hidden @ table.T
    log_p = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    real = (targets != 0)[:, None]
    divergence = np.sum(real * wanted * (np.log(wanted + 1e-300) - log_p))
    d_logits = real * (np.exp(log_p) - wanted)

    variables = [tf.Variable(array, dtype=tf.float32) for array in (hidden, table)]
    with tf.GradientTape() as tape:
        loss = smoothed_loss(*map(tf.identity, variables), tf.constant(targets), smoothing, on_cpu)
    d_hidden, d_table = map(tf.convert_to_tensor, tape.gradient(loss, variables))
    assert float(loss) == pytest.approx(divergence, rel=1e-5)
    np.testing.assert_allclose(d_hidden, d_logits @ table, atol=1e-4)
    np.testing.assert_allclose(d_table, d_logits.T @ hidden, atol=1e-4 * size)


def test_loss_is_what_tensor2tensor_computed(shared_data):
    recorded = np.load(shared_data / "tensor2tensor/postnorm/logits.npz")
    logits, targets = recorded["logits_0"], recorded["targets_0"]
    for smoothing, name in [(0.0, "loss_0"), (0.1, "smoothed_loss_0")]:
        total = smoothed_loss(tf.eye(len(targets)), tf.constant(logits.T), targets, smoothing)
        assert float(total) / len(targets) == pytest.approx(float(recorded[name]), abs=1e-5)


@pytest.mark.parametrize("size", [1, 30])
def test_in_bfloat16_a_large_vocabulary_is_summed_without_losing_its_small_terms(size):
    rng = np.random.default_rng(0)
    hidden = tf.cast(rng.normal(size=(64, 16)) * size, tf.bfloat16)
    table = tf.cast(tf.cast(rng.normal(size=(37_000, 16)) / 8, tf.bfloat16), tf.float32)
    targets = tf.constant(rng.integers(1, 37_000, 64))

    @tf.function(autograph=False)
    def loss_and_gradient(hidden, table):
        with tf.GradientTape() as tape:
            tape.watch(table)
            loss = smoothed_loss(hidden, table, targets, 0.1)
        return loss, tape.gradient(loss, table)

    loss, gradient = loss_and_gradient(hidden, table)
    exact_loss, exact = loss_and_gradient(tf.cast(hidden, tf.float32), table)
    assert float(loss) == pytest.approx(float(exact_loss), rel=1e-3)
    assert np.linalg.norm(gradient - exact) < 0.03 * np.linalg.norm(exact)
