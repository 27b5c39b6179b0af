import json

import pytest

from t2t_repro import registry
from t2t_repro.analysis.ablation import Ablation
from t2t_repro.base.errors import UserError
from t2t_repro.convert.tensor2tensor.hparams import convert
from t2t_repro.convert.tensor2tensor.values import BASE, SETS, is_unused
from t2t_repro.training.setup.configuring import configure
from t2t_repro.training.setup.options import TrainingOptions
from t2t_repro.training.update.schedule import learning_rate


def planned(hparams_set, hparams=""):
    return configure(TrainingOptions(hparams_set=hparams_set, hparams=hparams)).settings.hparams


def test_every_recorded_value_of_every_set_is_ours_or_known_to_be_unused(recorded):
    for name, values in json.loads((recorded / "hparams_sets.json").read_text()).items():
        assert {key: value for key, value in values.items() if not is_unused(key)} == {
            key: value for key, value in (BASE | SETS[name]).items() if key in values
        }, name


@pytest.mark.parametrize(
    ("name", "peak"),
    [
        ("transformer_base_v1", 6.99e-4),
        ("transformer_base", 9.88e-4),
        ("transformer_big", 6.99e-4),
        ("transformer_big_enfr", 6.99e-4),
        ("transformer_base_single_gpu", 7.91e-4),
        ("transformer_tiny", 1.98e-3),
        ("transformer_parsing_base", 4.94e-4),
    ],
)
def test_the_schedule_has_the_originals_peak_and_shape(name, peak):
    hparams = convert(SETS[name])
    warmup = hparams.learning_rate_warmup_steps
    rates = [learning_rate(hparams, step, 0) for step in (warmup // 4, warmup, warmup * 4)]
    assert rates == pytest.approx([peak / 4, peak, peak / 2], rel=3e-3)


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("transformer_base_v1", 4096),
        ("transformer_base_v3", 4096),
        ("transformer_base_single_gpu", 1024),
        ("transformer_big_single_gpu", 2048),
    ],
)
def test_an_update_is_batch_size_times_the_replicas(name, tokens):
    assert registry.hparams(name).on_replicas(8).tokens_per_update == 8 * tokens
    assert planned(name, "batch_size=300").on_replicas(2).tokens_per_update == 600


def test_the_papers_sets_ignore_the_replicas_and_batch_size():
    assert planned("transformer_base", "batch_size=300").on_replicas(8).tokens_per_update == 25_000


def test_overrides_have_the_originals_meaning(capfd):
    base = planned("transformer_base_v3")
    assert planned("transformer_base_v3", "hidden_size=128").learning_rate == pytest.approx(
        2 * base.learning_rate
    )
    assert planned("transformer_base_v3", "learning_rate=9") == base
    assert "learning_rate has no effect" in capfd.readouterr().err
    assert planned("transformer_base_v3", "precision=float16").precision == "float16"


def test_an_ablation_reads_them_as_the_trainer_does():
    flags = {"hparams_set": "transformer_base_v1", "hparams": "learning_rate=0.2,batch_size=1024"}
    assert Ablation(TrainingOptions(**flags)).hparams == planned(**flags)


@pytest.mark.parametrize(
    "setting",
    [
        "self_attention_type=dot_product_relative",
        "optimizer=adafactor",
        "weight_decay=0.1",
        "num_encoder_layers=12",
        "layer_postprocess_sequence=dan",
        "learning_rate_schedule=constant",
        "shared_embedding=true,shared_embedding_and_softmax_weights=false",
        "sampling_method=random",
    ],
)
def test_a_setting_that_we_lack_is_refused_by_name(setting):
    with pytest.raises(UserError, match=f"{setting.partition('=')[0]}=.* not implemented"):
        planned("transformer_base_v3", setting)


def test_the_small_and_the_second_base_set_have_the_originals_values():
    small, second = planned("transformer_small"), planned("transformer_base_v2")
    sizes = small.num_hidden_layers, small.hidden_size, small.filter_size, small.num_heads
    assert (*sizes, small.norm_position) == (2, 256, 1024, 4, "pre")
    assert second.differences(planned("transformer_base_v3")) == ["optimizer_adam_beta2"]
    assert second.optimizer_adam_beta2 == 0.98


def test_a_users_set_keeps_a_name_that_is_now_built_in():
    @registry.register_hparams
    def transformer_small():
        return registry.hparams("transformer_base").updated({"hidden_size": 40})

    assert planned("transformer_small").hidden_size == 40
    with pytest.raises(UserError, match="already registered"):
        registry.register_hparams(transformer_small)
