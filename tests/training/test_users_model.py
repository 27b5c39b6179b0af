import re
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import t2t_repro
from t2t_repro import layers, registry
from t2t_repro.base.errors import UserError
from t2t_repro.bin import t2t_avg_all, t2t_decoder, t2t_eval, t2t_exporter, t2t_trainer
from t2t_repro.run.directory import Run
from t2t_repro.run.sharing import source_of
from t2t_repro.training.update.users_model import try_out
from tests.random_models import random_ids, random_model, small_hparams

GUIDE = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
SMALL = (
    "num_hidden_layers=1,hidden_size=16,filter_size=16,tokens_per_update=200,extra_length=1,"
    "checkpoint_steps=2,optimizer=adam"
)


@pytest.mark.slow
def test_the_guides_model_trains_on_replicas_resumes_averages_and_exports(call, data_dir):
    Path("my_model").mkdir()
    [example] = (
        code for code in re.findall(r"```python\n(.*?)```", GUIDE, re.S) if "_model" in code
    )
    Path("my_model/__init__.py").write_text(example)
    code, run = "--t2t_usr_dir=my_model", "--output_dir=run"
    common = [code, run, f"--data_dir={data_dir}", "--cpu_replicas=2", "--local_eval_frequency=0"]
    first = ["--model=cosine_transformer", "--hparams_set=cosine_tiny", "--train_steps=2"]
    assert call(t2t_trainer, *common, *first, f"--hparams={SMALL},first_sharpness=3").status == 0
    changed = call(t2t_trainer, *common, "--hparams=first_sharpness=4", "--train_steps=4")
    assert "trained with first_sharpness=3.0, not 4.0" in changed.refusal()
    assert "Resuming at step 2" in call(t2t_trainer, *common, "--train_steps=4").err
    weights = Run.open(Path("run")).checkpoints.for_decoding()
    assert 0 < np.abs(weights["decoder/layer_0/self_attention/sharpness"] - 3).max() < 0.1

    assert call(t2t_avg_all, code, "--model_dir=run", "--output_dir=mean", "--n=2").status == 0
    decoded = call(t2t_decoder, code, "--output_dir=mean", stdin=b"The dog sees a cat.\n")
    assert "no effect" not in decoded.err
    export = call(t2t_exporter, code, "--output_dir=mean").out.strip()
    model = tf.saved_model.load(export)
    [served] = model.serve(tf.constant(["The dog sees a cat."]))["text"]
    assert f"{served.numpy().decode()}\n" == decoded.out
    assert "perplexity" in call(t2t_eval, code, "--output_dir=mean").out
    for flags in ([t2t_decoder, "--engine=ctranslate2"], [t2t_exporter, "--format=huggingface"]):
        assert "your model cosine_transformer" in call(*flags, code, run).refusal()

    del registry._models["cosine_transformer"]
    shutil.copy("my_model/__init__.py", "run")
    loaded = set(sys.modules)
    for command in (t2t_decoder, t2t_eval, t2t_exporter, t2t_trainer):
        assert "Give --t2t_usr_dir" in call(command, run).refusal()
    assert not [name for name in set(sys.modules) - loaded if name.startswith("t2t_usr")]


def test_added_hparams_keep_their_types_and_are_not_shared():
    hparams = small_hparams()
    for name, value in {"gain": 1.0, "experts": 2, "router": "top", "noisy": False}.items():
        hparams.add_hparam(name, value)
    changed = hparams.overridden("gain=2,experts=4,router=1,noisy=true")
    assert changed.added == {"gain": 2.0, "experts": 4, "router": "1", "noisy": True}
    assert hparams.differences(changed) == ["gain", "experts", "router", "noisy"]
    for text, message in [("experts=1.5", "a whole number"), ("expert=1", "Did you mean experts")]:
        with pytest.raises(UserError, match=message):
            hparams.overridden(text)
    with pytest.raises(UserError, match="is taken"):
        hparams.add_hparam("num_heads", 1)


class Smeared(layers.FeedForward):
    def call(self, x, *, context):
        return super().call(x, context=context) + keras.ops.mean(x, axis=1, keepdims=True)


class Recurrent(layers.FeedForward):
    def call(self, x, *, context):
        return keras.ops.cumsum(super().call(x, context=context), axis=1)


class Idle(layers.FeedForward):
    def build(self, input_shape):
        super().build(input_shape)
        self.add_weight((), "zeros", name="spare")


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"feed_forward_class": Smeared}, "depends on the source's padding"),
        ({"feed_forward_class": Recurrent}, "would decode wrongly"),
        ({"feed_forward_class": Idle}, "does not use encoder/layer_0/feed_forward/spare"),
        ({"feedforward_class": Idle}, "Mine.feedforward_class replaces nothing"),
    ],
)
def test_a_model_that_would_go_wrong_is_refused_before_it_trains(attributes, message):
    with pytest.raises(UserError, match=message):
        try_out(type("Mine", (layers.Transformer,), attributes)(small_hparams(), 23))


def test_a_users_part_keeps_the_built_in_variants():
    class Same(layers.SelfAttention):
        def head(self, *arguments, **keywords):
            return super().head(*arguments, **keywords)

    mine = type("Mine", (layers.Transformer,), {"self_attention_class": Same})
    pair, variants = (random_ids([5]), random_ids([4])), "pos=relative,attention_bias=true"
    model = random_model(variants, kind=mine)
    assert isinstance(model.decoder.blocks[1].self_attention, Same)
    np.testing.assert_array_equal(model(pair), random_model(variants)(pair))


@pytest.mark.usefixtures("eagerly")
def test_a_model_changed_under_fit_is_saved_as_a_run(trained_run):
    model = t2t_repro.load(trained_run.path).transformer()
    model.encoder.trainable = False
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    pair = random_ids([5, 5]), random_ids([4, 4], seed=1)
    model.fit(pair, pair[1], verbose=0)
    saved = t2t_repro.save(model, "run", like=trained_run.path)
    np.testing.assert_array_equal(t2t_repro.load(saved).transformer()(pair), model(pair))
    assert source_of(Run.open(saved)).held_out("test") == trained_run.held_out("test")
    with pytest.raises(UserError, match="has 23 ids"):
        t2t_repro.save(random_model(), "other", like=trained_run.path)
