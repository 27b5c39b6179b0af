import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.model.attention import SelfAttention, attention as equation_1
from t2t_repro.model.context import Context
from t2t_repro.model.fast.cache import Cache
from tests.random_models import random_ids, random_model

HEADS, KEY_SIZE, VALUE_SIZE, HIDDEN = 2, 3, 5, 8


def layer(radius, causal):
    attention = SelfAttention(HEADS, KEY_SIZE, VALUE_SIZE, causal=causal, radius=radius)
    attention.build((None, None, HIDDEN))
    return attention


def under_a_band_mask(attention, x, padding):
    """Full attention, written plainly."""
    widths = [HEADS * KEY_SIZE, HEADS * KEY_SIZE, HEADS * VALUE_SIZE]
    projected = tf.split(x @ attention.query_key_value.value, widths, axis=2)
    q, k, v = (tf.reshape(part, [*x.shape[:2], HEADS, -1]) for part in projected)
    ones = np.ones((x.shape[1],) * 2, bool)
    band = np.triu(np.tril(ones, 0 if attention.causal else attention.radius), -attention.radius)
    scores = tf.einsum("bihd,bjhd->bhij", q, k) / KEY_SIZE**0.5
    weights = tf.nn.softmax(tf.where(band & ~padding[:, None, None], scores, -1e30))
    heads = tf.reshape(tf.einsum("bhij,bjhd->bihd", weights, v), [*x.shape[:2], -1])
    return heads @ attention.output_kernel.value, weights


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("length", "radius", "mode"),
    [(1, 3, ""), (9, 1, ""), (12, 4, ""), (5, 1000, ""), (11, 3, "any shape"), (7, 3, "xla")],
)
def test_it_equals_full_attention_under_a_band_mask_with_its_gradients(
    length, radius, causal, mode
):
    attention, rng = layer(radius, causal), np.random.default_rng(0)
    x, upstream = (tf.constant(rng.normal(size=(2, length, HIDDEN)), tf.float32) for _ in range(2))
    padding = np.arange(length) >= np.array([[length], [length // 3 + 1]])
    real = tf.constant(~padding, tf.float32)

    def results(function, x, padding):
        with tf.GradientTape() as tape:
            tape.watch(x)
            output, weights = function(x, padding)
            output *= real[:, :, None]
        variables = [x, *(weight.value for weight in attention.trainable_weights)]
        return output, weights * real[:, None, :, None], *tape.gradient(output, variables, upstream)

    def ours(x, padding):
        return results(lambda *inputs: attention(*inputs, return_weights=True), x, padding)

    if mode:
        any_shape = [tf.TensorSpec([None, None, HIDDEN]), tf.TensorSpec([None, None], tf.bool)]
        ours = tf.function(ours, None if mode == "xla" else any_shape, jit_compile=mode == "xla")
    expected = results(lambda *inputs: under_a_band_mask(attention, *inputs), x, padding)
    for found, wanted in zip(ours(x, tf.constant(padding)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


@pytest.mark.parametrize("causal", [False, True])
def test_no_array_grows_faster_than_the_length(causal):
    def largest(radius, length):
        graph = tf.function(layer(radius, causal)).get_concrete_function(
            tf.TensorSpec([1, length, HIDDEN])
        )
        shapes = [tensor.shape for op in graph.graph.get_operations() for tensor in op.outputs]
        return max(shape.num_elements() or 0 for shape in shapes)

    assert largest(16, 4096) == 4 * largest(16, 1024) == 4096 * HEADS * 16 * (2 if causal else 3)
    assert largest(0, 4096) == 16 * largest(0, 1024)


def test_the_cache_keeps_only_the_band_and_gives_the_same_output():
    attention = layer(3, causal=True)
    x = np.random.default_rng(0).normal(size=(2, 12, HIDDEN)).astype(np.float32)
    nothing = [tf.zeros([2, HEADS, 0, size]) for size in (KEY_SIZE, VALUE_SIZE)]
    context = Context(cache=Cache({attention.path: nothing}, {}))
    steps = [attention(part, context=context) for part in np.split(x, [1, 2, 7, 8, 9], axis=1)]
    np.testing.assert_allclose(np.concatenate(steps, axis=1), attention(x), atol=1e-5)
    assert [kept.shape[2] for kept in context.cache.of_hypotheses[attention.path]] == [3, 3]


def test_a_search_counts_its_positions_though_it_keeps_only_the_band():
    model = random_model("num_hidden_layers=1,attention_radius=3")
    state = first = model.start(random_ids([4, 2]))
    for _ in range(12):
        _, state = model.step(tf.constant([5, 6]), state)
    keys, _ = state.of_hypotheses[model.decoder.blocks[0].self_attention.path]
    assert (keys.shape[2], state.position, first.position) == (3, 12, 0)


@pytest.mark.parametrize("key_size", [4, 64, 1024])
def test_dividing_by_the_root_of_d_k_brings_the_scores_variance_from_d_k_to_one(key_size):
    queries, keys = np.random.default_rng(0).normal(size=(2, 1000, key_size)).astype(np.float32)
    assert (queries @ keys.T).var() == pytest.approx(key_size, rel=0.1)
    _, weights = equation_1(queries, keys, tf.constant(keys), 0.0, tf.identity, tf.matmul)
    scores = np.log(weights)  # up to a constant in each row
    assert scores.var(axis=1).mean() == pytest.approx(1, rel=0.1)
