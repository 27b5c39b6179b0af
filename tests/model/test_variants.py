import keras
import numpy as np
import pytest
import tensorflow as tf

from t2t_repro import registry
from t2t_repro.analysis import attention
from t2t_repro.config import Architecture
from t2t_repro.data.batches import Batch
from t2t_repro.model.transformer import shifted_right
from t2t_repro.run.weights import weight_shapes
from t2t_repro.tasks.translation import Task
from t2t_repro.text.vocabulary import SentencePieceVocabulary, pad
from t2t_repro.training.cost import training_flops
from tests.model.variants_in_numpy import VariedTransformer
from tests.random_models import random_model, random_sentences, small_hparams
from tests.training.test_train_step import PLAIN, applied_gradient, distance, make_train_step

UNTIED = "shared_embedding_and_softmax_weights=false"
LIKE_T5 = (
    "pos=relative,norm_position=pre,norm_type=rms,gated_ffn=true,activation=gelu,ffn_bias=false,"
    f"learned_start=true,shared_embedding=true,{UNTIED},num_encoder_layers=2,num_decoder_layers=1"
)
ALL_OTHERS = "pos=rotary,attention_bias=true,softmax_bias=true,activation=swish,gated_ffn=true"
VARIANTS = [
    *("num_encoder_layers=3", "num_decoder_layers=2", "activation=gelu", "activation=swish"),
    *("gated_ffn=true", "norm_type=rms", "pos=rotary", "pos=relative", "attention_bias=true"),
    *("pos=sines_first,ffn_bias=false", f"softmax_bias=true,{UNTIED}"),
    *(LIKE_T5, ALL_OTHERS, "pos=relative,attention_radius=3", "pos=rotary,attention_radius=3"),
]


@pytest.mark.parametrize("overrides", VARIANTS)
def test_whole_and_cached_logits_are_those_of_the_formulas(overrides):
    model = random_model(f"num_hidden_layers=1,{overrides}")
    shapes = {name: tuple(weight.shape) for name, weight in model.named_weights().items()}
    assert shapes == weight_shapes(model.hparams, 23)
    sources, targets = random_sentences([140, 4]), random_sentences([20, 9], seed=1)
    logits = model((pad(sources), pad(targets))).numpy()
    for row, source, target in zip(logits, sources, targets, strict=True):
        expected = VariedTransformer(model).logits(source, target)
        np.testing.assert_allclose(row[: len(target)], expected, atol=5e-5)

    state = model.start(tf.constant(pad(sources)))
    for place, ids in enumerate(tf.transpose(shifted_right(pad(targets)))[:6]):
        stepped, state = model.step(ids, state)
        np.testing.assert_allclose(stepped, logits[:, place], atol=5e-5)


@pytest.mark.parametrize("name", ["transformer_base", "transformer_big", "transformer_parsing"])
def test_the_papers_sets_have_none(name):
    later = list(Architecture.__dataclass_fields__)
    later = later[later.index("num_encoder_layers") :]
    assert {getattr(registry.hparams(name), field) for field in later} == {0, "relu", "layer", True}
    assert [field for field in later if getattr(registry.hparams(name), field) is True] == [
        "ffn_bias",
        "scale_embedding",
    ]


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize("overrides", [LIKE_T5, ALL_OTHERS])
def test_the_trainers_packed_gradient_is_the_plain_one(overrides):
    train_step = make_train_step(f"{PLAIN},label_smoothing=0,{overrides}")
    model = train_step.model
    for name, weight in random_model(f"num_hidden_layers=1,{overrides}").named_weights().items():
        model.named_weights()[name].assign(weight)
    train_step.weights.assign(lambda name: model.named_weights()[name].numpy())
    batch = Batch(pad(random_sentences([9, 3])), pad(random_sentences([2, 7], seed=1)))
    with tf.GradientTape() as tape:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.targets, model(tuple(batch)))
        loss = tf.reduce_mean(losses[batch.targets != 0])
    expected = tape.gradient(loss, {name: w.value for name, w in model.named_weights().items()})
    assert train_step.update([batch], 1, rate=0.0).loss == pytest.approx(float(loss), rel=1e-5)
    expected = {name: tf.convert_to_tensor(gradient) for name, gradient in expected.items()}
    assert distance(applied_gradient(train_step), expected) < 1e-4


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize("overrides", [LIKE_T5, ALL_OTHERS])
def test_they_survive_half_precision_and_a_keras_file(overrides):
    pair = pad(random_sentences([5, 3])), pad(random_sentences([4, 2], seed=1))
    model = random_model(f"num_hidden_layers=1,{overrides}")
    rounded = random_model(f"num_hidden_layers=1,{overrides}", dtype="mixed_float16")
    np.testing.assert_allclose(rounded(pair), model(pair), atol=0.05)
    model.save("model.keras")
    np.testing.assert_array_equal(keras.saving.load_model("model.keras")(pair), model(pair))


def test_flops_count_each_stacks_layers_and_the_gate():
    def flops(overrides):
        return training_flops(small_hparams(overrides), 23, np.array([5]), np.array([7])) / 6

    encoder_layer = 5 * (4 * 16 * 16 + 2 * 16 * 24) + 2 * 5 * 5 * 16
    assert flops("num_encoder_layers=3") - flops("") == encoder_layer
    assert flops("gated_ffn=true") - flops("") == 2 * (5 + 7) * 16 * 24


def test_pictures_have_each_stacks_layers_and_the_relative_bias():
    task = Task(SentencePieceVocabulary.learn(["a small text"], 300))
    model = random_model(LIKE_T5, vocab_size=len(task.vocabulary))
    source, target = random_sentences([5, 3])
    kinds = attention.observe(model, task, source, target)
    assert [len(kind.weights) for kind in kinds.values()] == [2, 1, 1]
    (expected := VariedTransformer(model)).logits(source, target)
    np.testing.assert_allclose(kinds["encoder"].weights[1], expected.attention[4:8], atol=1e-5)
