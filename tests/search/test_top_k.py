import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.model.fast.kernels import top_k


@pytest.mark.parametrize(
    ("width", "k"), [(5, 10), (300, 10), (8000, 3), (37_000, 10), (32_749, 44)]
)
def test_the_best_are_those_that_sorting_finds(width, k):
    rng = np.random.default_rng(0)
    scores = np.float32([rng.permutation(width), rng.permutation(width), np.arange(width)]) - width
    values, indices = top_k(tf.constant(scores), k)
    np.testing.assert_array_equal(indices, np.argsort(-scores)[:, :k])
    np.testing.assert_array_equal(values, -np.sort(-scores)[:, :k])


def test_with_few_possible_ids_the_rest_are_impossible_and_in_the_vocabulary():
    scores = np.full((1, 32_749), -np.inf, np.float32)  # a prime: the last block is not full
    scores[0, [7, -1]] = 1, 2
    values, indices = (field.numpy()[0].tolist() for field in top_k(tf.constant(scores), 100))
    assert values == [2, 1, *[-np.inf] * 98]
    assert indices[:2] == [32_748, 7]
    assert max(indices) == 32_748
