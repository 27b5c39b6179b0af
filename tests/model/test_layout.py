import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.model.context import Context
from t2t_repro.model.fast.layout import PADDED, ROUNDING, Packed
from t2t_repro.tasks.parsing.linearization import Role
from t2t_repro.tasks.parsing.model import Transformer
from tests.random_models import random_ids, random_model

INPUTS, TARGETS = random_ids([3, 30, 9, 1], seed=1), random_ids([25, 2, 1, 7], seed=2)
ROLES = [Role.OTHER, *[Role.BOUNDARY] * 15, *[Role.TAG] * 7]


@pytest.mark.parametrize(
    "overrides",
    [
        "norm_position=pre,attention_key_channels=8,attention_value_channels=28",
        "attention_radius=2",
        "feed_next_word=true,shared_embedding_and_softmax_weights=false",
    ],
)
def test_packing_changes_neither_the_real_tokens_nor_the_gradient(overrides):
    parser = {"kind": Transformer, "roles": ROLES} if "feed_next_word" in overrides else {}
    model = random_model(f"num_hidden_layers=1,{overrides}", **parser)
    weights = [weight.value for weight in model.trainable_weights]

    def states_and_gradients(source, target):
        context = Context(memory_layout=source, layout=target)
        with tf.GradientTape() as tape:
            states = model.hidden_states(INPUTS, TARGETS, context=context)[TARGETS != 0]
            total = tf.reduce_sum(tf.sin(states))
        gradients = tape.gradient(total, weights, unconnected_gradients="zero")
        return [states, *map(tf.convert_to_tensor, gradients)]

    packed = states_and_gradients(Packed(INPUTS, heads=4), Packed(TARGETS, heads=4))
    for ours, plain in zip(packed, states_and_gradients(PADDED, PADDED), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-4)


def test_packed_tokens_are_the_real_ones_in_order_and_a_round_number():
    packed = np.ravel(Packed(INPUTS, heads=4).pack(INPUTS[..., None]))
    assert packed[packed != 0].tolist() == INPUTS[INPUTS != 0].tolist()
    assert len(packed) == 3 * ROUNDING
