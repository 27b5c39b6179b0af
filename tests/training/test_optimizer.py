import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.config import HParams
from t2t_repro.training.update.optimizer import Optimizer, orthogonalize


def holding(weights, hparams):
    optimizer = Optimizer({name: array.shape for name, array in weights.items()}, hparams)
    optimizer.weights.assign(weights.get)
    return optimizer


def apply(optimizer, gradients, rate, step):
    flat = optimizer.weights.together({k: tf.cast(g, tf.float32) for k, g in gradients.items()})
    optimizer.apply(flat, rate, step)
    return dict(optimizer.weights)


def test_adam_follows_kingma_and_ba_with_the_papers_constants():
    rng = np.random.default_rng(0)
    expected, m, v = rng.normal(size=5), 0, 0
    optimizer = holding({"w": expected}, HParams())
    for step, gradient in enumerate(rng.normal(size=(6, 5)), start=1):
        weight = apply(optimizer, {"w": gradient}, 0.1, float(step))["w"]
        m, v = 0.9 * m + 0.1 * gradient, 0.98 * v + 0.02 * gradient**2
        expected = expected - 0.1 * (m / (1 - 0.9**step)) / (np.sqrt(v / (1 - 0.98**step)) + 1e-9)
    np.testing.assert_allclose(weight, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_orthogonalizing_keeps_singular_vectors_and_levels_singular_values(shape):
    matrices = np.random.default_rng(0).normal(size=(2, *shape)) * [[[1e-4]], [[100]]]
    results = orthogonalize(tf.constant(matrices, tf.float32)).numpy()
    for matrix, result in zip(matrices, results, strict=True):
        u, _, vt = np.linalg.svd(matrix, full_matrices=False)
        np.testing.assert_allclose(u.T @ result @ vt.T * (1 - np.eye(8)), 0, atol=1e-3)
        np.testing.assert_allclose(np.diag(u.T @ result @ vt.T), 1, atol=0.35)


def test_muon_takes_the_layers_matrices_and_moves_them_as_far_as_adam_would():
    names = ["encoder/layer_0/kernel", "embedding/table"]
    weights = dict.fromkeys(names, np.zeros([16, 64]))
    gradient = tf.random.stateless_normal([16, 64], [1, 2])
    optimizer = holding(weights, HParams(optimizer="muon"))
    by_muon, by_adam = apply(optimizer, dict.fromkeys(names, gradient), 1.0, 1.0).values()
    np.testing.assert_allclose(by_adam, -np.sign(gradient), atol=1e-4)
    assert by_muon.std() == pytest.approx(0.2, rel=0.2)
    assert np.sum(by_muon * gradient) < 0


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_weight_decay_shrinks_matrices_by_the_rate_and_spares_vectors(optimizer):
    shapes = {"encoder/layer_0/kernel": [4, 8], "embedding/table": [8, 4], "norm/scale": [4]}
    weights = {name: np.ones(shape) for name, shape in shapes.items()}
    hparams = HParams(optimizer=optimizer, optimizer_weight_decay=0.1)
    weights = apply(
        holding(weights, hparams), tf.nest.map_structure(tf.zeros_like, weights), 0.5, 1.0
    )
    assert [np.mean(weight) for weight in weights.values()] == pytest.approx([0.95, 0.95, 1])
