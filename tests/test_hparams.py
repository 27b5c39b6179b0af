import dataclasses
import decimal
from pathlib import Path

import numpy as np
import pytest

from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams, HParams

BASE = {
    "num_hidden_layers": 6,
    "hidden_size": 512,
    "filter_size": 2048,
    "num_heads": 8,
    "key_size": 64,
    "value_size": 64,
    "norm_position": "post",
    "pos": "sinusoidal",
    "shared_embedding_and_softmax_weights": True,
    "layer_prepostprocess_dropout": 0.1,
    "attention_dropout": 0,
    "relu_dropout": 0,
    "label_smoothing": 0.1,
    "optimizer": "adam",
    "optimizer_adam_beta1": 0.9,
    "optimizer_adam_beta2": 0.98,
    "optimizer_adam_epsilon": 1e-9,
    "learning_rate_warmup_steps": 4000,
    "tokens_per_update": 25_000,
    "train_steps": 100_000,
    "average_checkpoints": 5,
    "checkpoint_steps": 1500,
    "beam_size": 4,
    "alpha": 0.6,
    "extra_length": 50,
}
BIG_ENFR = BASE | {"hidden_size": 1024, "filter_size": 4096, "num_heads": 16}
BIG_ENFR |= {"train_steps": 300_000, "average_checkpoints": 20, "checkpoint_steps": 600}
BIG = BIG_ENFR | {"layer_prepostprocess_dropout": 0.3}


@pytest.mark.parametrize(
    ("name", "paper"),
    [("transformer_base", BASE), ("transformer_big", BIG), ("transformer_big_enfr", BIG_ENFR)],
)
def test_the_papers_sets_have_the_papers_values(name, paper):
    hparams = registry.hparams(name)
    assert {key: getattr(hparams, key) for key in paper} == paper


def test_overrides_take_their_fields_types():
    text = "train_steps=1e5, pos = learned,learning_rate=2e-3,"
    text += "shared_embedding_and_softmax_weights=False,"
    assert HParams(train_steps=1).overridden(text) == HParams(
        pos="learned", learning_rate=0.002, shared_embedding_and_softmax_weights=False
    )
    assert HParams(learning_rate=1).overridden("learning_rate=none").learning_rate is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("hiden_size=8", "unknown hparam 'hiden_size'. Did you mean hidden_size?"),
        ("hidden_size", "'hidden_size' has no value"),
        ("hidden_size=big", "hidden_size must be a whole number, at least 1, not 'big'"),
        ("hidden_size=1.5", "hidden_size must be a whole number"),
        ("hidden_size=none", "hidden_size must be a whole number"),
        ("num_heads=0", "num_heads must be a whole number, at least 1"),
        ("label_smoothing=1", "at least 0 and below 1"),
        ("learning_rate=nan", "learning_rate must be a number"),
        ("pos=alibi", "pos must be sinusoidal or learned"),
        ("shared_embedding_and_softmax_weights=2", "must be true or false"),
        ("num_heads=7", "num_heads=7 does not divide hidden_size=512"),
        ("attention_value_channels=100", "does not divide attention_value_channels=100"),
        ("batch_size=32", "It counts tokens, not sentences"),
    ],
)
def test_a_bad_override_says_what_is_wrong(overrides, message):
    with pytest.raises(UserError) as error:
        HParams().overridden(overrides)
    assert message in str(error.value)


def test_heads_need_not_divide_the_model_if_their_channels_are_given():
    hparams = HParams().overridden(
        "num_heads=7,attention_key_channels=70,attention_value_channels=21"
    )
    assert (hparams.key_size, hparams.value_size) == (10, 3)


@pytest.mark.parametrize("settings", [HParams, DecodeHParams])
def test_every_hparam_is_documented(settings):
    docs = (Path(__file__).parents[1] / "docs/hparams.md").read_text(encoding="utf-8")
    assert [f.name for f in dataclasses.fields(settings) if f"`{f.name}`" not in docs] == []


@pytest.mark.parametrize("value", [np.float32(0.1), np.int64(0), decimal.Decimal("0.1")])
def test_a_number_that_a_run_could_not_store_is_refused_at_once(value):
    with pytest.raises(UserError, match="must be a number"):
        HParams().label_smoothing = value
    with pytest.raises(UserError, match="must be numbers"):
        HParams().add_hparam("mine", value)


def test_an_added_hparam_may_be_infinite():
    assert HParams.stored({"added": {"limit": float("inf")}}).limit == float("inf")
