import keras
import numpy as np
import pytest

from t2t_repro import registry
from t2t_repro.model.transformer import Transformer
from t2t_repro.text.vocabulary import pad
from tests.model.paper_in_numpy import PaperTransformer
from tests.random_models import random_ids, random_model, random_sentences, small_hparams

VARIANTS = [
    "",
    "norm_position=pre",
    "pos=learned",
    "attention_radius=2",
    "attention_key_channels=8,attention_value_channels=28",
    "num_heads=1,shared_embedding_and_softmax_weights=false",
]


@pytest.mark.parametrize("overrides", VARIANTS)
def test_a_padded_batch_gives_the_logits_of_the_papers_formulas(overrides):
    model = random_model(overrides)
    sources, targets = random_sentences([7, 2, 4]), random_sentences([3, 9, 1], seed=1)
    logits = model((pad(sources), pad(targets))).numpy()
    for row, source, target in zip(logits, sources, targets, strict=True):
        expected = PaperTransformer(model).logits(source, target)
        np.testing.assert_allclose(row[: len(target)], expected, atol=2e-5)


def test_more_padding_changes_nothing():
    model = random_model()
    pair = random_ids([5, 3]), random_ids([4, 4], seed=1)
    padded = tuple(np.pad(ids, [(0, 2), (0, 9)]) for ids in pair)  # two empty rows, too
    logits = model(padded).numpy()
    assert np.isfinite(logits).all()
    np.testing.assert_allclose(logits[:2, :4], model(pair), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "outside_the_embedding", "total"),
    [("transformer_base", 44_101_632, 63_045_632), ("transformer_big", 176_283_648, 214_171_648)],
)
def test_parameter_counts_are_the_papers(name, outside_the_embedding, total):
    model = Transformer(registry.hparams(name), vocab_size=37_000)
    with keras.StatelessScope(initialize_variables=False):
        model.build()
    assert model.encoder.count_params() + model.decoder.count_params() == outside_the_embedding
    assert model.count_params() == total


def test_initial_weights_are_the_authors():
    model = Transformer(small_hparams("hidden_size=256,filter_size=512"), vocab_size=1000)
    model.build()
    weights = {name: weight.numpy() for name, weight in model.named_weights().items()}
    assert weights["embedding/table"].std() == pytest.approx(256**-0.5, rel=0.02)
    assert not weights["encoder/layer_0/feed_forward/bias_1"].any()
    # Glorot's limit is that of one 256 by 256 projection, though three share the matrix.
    query, key, _ = np.hsplit(weights["encoder/layer_0/self_attention/query_key_value"], 3)
    assert query.max() == pytest.approx((6 / 512) ** 0.5, rel=0.01)
    assert not np.allclose(query, key)


def test_weight_names_do_not_depend_on_other_models():
    assert list(random_model().named_weights()) == list(random_model(name="other").named_weights())


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_half_precision_layers_stay_near_float32(policy):
    pair = random_ids([5, 3]), random_ids([4, 2], seed=1)
    logits = random_model(dtype=policy)(pair)
    assert logits.dtype == "float32"
    np.testing.assert_allclose(logits, random_model()(pair), atol=0.15)


@pytest.mark.usefixtures("eagerly")
def test_the_model_trains_with_fit_and_survives_a_keras_file():
    model = random_model("norm_position=pre,num_hidden_layers=1")
    pair = random_ids([5, 5]), random_ids([4, 4], seed=1)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    before = model.evaluate(pair, pair[1], verbose=0)
    model.fit(pair, pair[1], epochs=5, verbose=0)
    assert model.evaluate(pair, pair[1], verbose=0) < before
    model.save("model.keras")
    np.testing.assert_array_equal(keras.saving.load_model("model.keras")(pair), model(pair))
