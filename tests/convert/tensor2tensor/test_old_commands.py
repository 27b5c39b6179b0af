"""The original's commands and --t2t_usr_dir, as its users wrote them."""

import importlib.util
import json
import random
import re
import shutil
import sys
import tarfile
from pathlib import Path
from unittest import mock

import pytest

from t2t_repro import registry
from t2t_repro.bin import t2t_avg_all, t2t_bleu, t2t_datagen, t2t_decoder, t2t_exporter, t2t_trainer
from t2t_repro.convert.locating import load_user_directory
from t2t_repro.data.directory import DataDirectory
from t2t_repro.problems.demo import sentence
from t2t_repro.run.directory import Run
from t2t_repro.training.setup.configuring import configure
from t2t_repro.training.setup.options import TrainingOptions

FOLDER = '''
from tensor2tensor.data_generators import problem, text_problems, translate
from tensor2tensor.models import transformer
from tensor2tensor.utils import registry


@registry.register_problem
class NumberWords(text_problems.Text2TextProblem):
    """Digits to words."""

    @property
    def approx_vocab_size(self):
        return 2**9

    @property
    def is_generate_per_split(self):
        return False

    @property
    def dataset_splits(self):
        return [
            {"split": problem.DatasetSplit.TRAIN, "shards": 9},
            {"split": problem.DatasetSplit.EVAL, "shards": 1},
        ]

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        for n in range(50):
            yield {"inputs": str(n), "targets": "number " + str(n)}


@registry.register_problem("translate_enxx_own")
class Own(translate.TranslateProblem):
    approx_vocab_size = 400

    def source_data_files(self, dataset_split):
        name = "train" if dataset_split == problem.DatasetSplit.TRAIN else "dev"
        return [["http://127.0.0.1:9/own.tgz", ("own/" + name + ".en", "own/" + name + ".xx")]]


@registry.register_problem
class Letters(NumberWords):
    vocab_type = text_problems.VocabType.CHARACTER


@registry.register_problem
class Tokens(NumberWords):
    vocab_type = text_problems.VocabType.TOKEN


@registry.register_problem
class Parity(text_problems.Text2ClassProblem):
    is_generate_per_split, num_classes, approx_vocab_size = True, 2, 300

    def class_labels(self, data_dir):
        return ["even", "odd"]

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        return ({"inputs": dataset_split + str(n), "label": n % 2} for n in range(4))


@registry.register_problem
class Counting(text_problems.Text2SelfProblem):
    is_generate_per_split, vocab_type = True, text_problems.VocabType.CHARACTER

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        return ({"targets": dataset_split + str(n)} for n in range(2))


@registry.register_hparams
def transformer_numbers():
    hparams = transformer.transformer_base()
    hparams.num_hidden_layers = 2
    hparams.hidden_size = 128
    hparams.attention_dropout = 0.6
    hparams.learning_rate = 0.05
    return hparams
'''


@pytest.fixture
def usr_dir():
    Path("mine").mkdir()
    Path("mine/__init__.py").write_text("from . import numbers\n")
    Path("mine/numbers.py").write_text(FOLDER)
    return "--t2t_usr_dir=mine"


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_the_walkthrough_runs_with_its_flags(call):
    Path("tmp").mkdir()
    rng = random.Random(0)
    for split, count in [("train", 60), ("eval", 4)]:
        sides = zip(*(sentence(rng) for _ in range(count)), strict=True)
        for name, side in zip(("inputs", "targets"), sides, strict=True):
            Path(f"tmp/{name}.{split}.txt").write_text("\n".join(side) + "\n", encoding="utf-8")
    data = ["--data_dir=data", "--problem=text2text_tmpdir"]
    model = [*data, "--model=transformer", "--hparams_set=transformer_base_single_gpu"]
    model += ["--hparams=num_hidden_layers=1,hidden_size=16,filter_size=16,batch_size=256"]
    model += ["--output_dir=train"]
    shutil.copy("tmp/inputs.eval.txt", "decode_this.txt")
    shutil.copy("tmp/targets.eval.txt", "reference.de")

    assert call(t2t_datagen, *data, "--tmp_dir=tmp").status == 0
    shutil.rmtree("tmp")  # the original's trainer needs only --data_dir
    schedule = ["--schedule=train", "--train_steps=4", "--local_eval_frequency=2"]
    done = call(t2t_trainer, *model, *schedule, "--eval_steps=100", "--worker_gpu=0")
    assert (done.status, "--eval_steps had no effect" in done.err) == (0, True)
    assert Run.open(Path("train")).checkpoints.steps("weights") == [2, 4]
    assert call(t2t_trainer, *model, *schedule).status == 0  # again, as old scripts do

    files = ["--decode_from_file=decode_this.txt", "--decode_to_file=translation.de"]
    assert call(t2t_decoder, *model, "--decode_hparams=beam_size=4,alpha=0.6", *files).status == 0
    out = call(t2t_bleu, "--translation=translation.de", "--reference=reference.de").out
    assert re.search(r"^BLEU_uncased = [ \d]{3}\.\d\d\nBLEU_cased = ", out, re.MULTILINE)
    assert call(t2t_avg_all, "--model_dir=train", "--output_dir=avg/", "--n=2").status == 0
    assert Path(call(t2t_exporter, *model).out.strip(), "saved_model.pb").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--use_tpu", "TPUs and Cloud ML Engine are not supported"),
        ("--cloud_mlengine=True", "TPUs and Cloud ML Engine are not supported"),
        ("--tpu_num_shards=8", "TPUs and Cloud ML Engine are not supported"),
        ("--model=lstm_seq2seq", "Only the Transformer"),
        ("--schedule=continuous_eval", "See t2t-eval"),
        ("--ps_replicas=2", "TF_CONFIG"),
    ],
)
def test_flags_that_we_cannot_honour_are_refused(call, flag, message):
    assert message in call(t2t_trainer, flag).refusal()
    assert not list(Path().iterdir())


def test_an_old_command_with_one_of_our_sets_is_warned(call):
    flags = ["--model=transformer", "--hparams_set=transformer_base", "--nouse_tpu"]
    done = call(t2t_trainer, *flags, "--registry_help")
    assert "transformer_base is not tensor2tensor's set of that name" in done.err
    for name in ("translate_ende_wmt32k", "translate_enfr_wmt32k", "transformer_big_single_gpu"):
        assert f"  {name}  " in done.out


def test_a_typical_folder_loads_unchanged(call, usr_dir, capfd):
    done = call(t2t_datagen, usr_dir, "--problem=number_words")
    data = DataDirectory.open(Path(done.out.strip()))
    assert data.pair_counts["train"] == 45
    assert [source for source, _ in data.held_out("dev", False)] == ["9", "19", "29", "39", "49"]
    assert data.vocabulary().kind == "sentencepiece"

    hparams = configure(TrainingOptions(hparams_set="transformer_numbers")).settings.hparams
    assert (hparams.norm_position, hparams.pos, hparams.relu_dropout) == ("pre", "timing", 0.1)
    assert (hparams.num_hidden_layers, hparams.attention_dropout) == (2, 0.6)
    assert hparams.learning_rate == pytest.approx(2 / (128 * 8000) ** 0.5)
    assert "learning_rate has no effect" in capfd.readouterr().err
    assert not [name for name in sys.modules if name.startswith("tensor2tensor")]
    assert importlib.util.find_spec("tensor2tensor") is None


def test_text_that_is_not_in_tmp_dir_is_read_again_without_that_flag(call, usr_dir):
    Path("mine/numbers.py").write_text(FOLDER.replace("50", 'int(open("count").read())'))
    for count, flags in [(50, ["--tmp_dir=tmp"]), (20, [])]:
        Path("count").write_text(str(count))
        done = call(t2t_datagen, usr_dir, "--problem=number_words", *flags)
        assert DataDirectory.open(Path(done.out.strip())).pair_counts["dev"] == count // 10


def test_a_translate_problem_reads_its_archive(call, usr_dir):
    Path("tmp").mkdir()
    with tarfile.open("tmp/own.tgz", "w:gz") as archive:
        for name, text in {"en": "one\n\nthree\n", "xx": "eins\nzwei\ndrei\n"}.items():
            Path("member").write_text(text)
            for split in ("train", "dev"):
                archive.add("member", f"own/{split}.{name}")
    done = call(t2t_datagen, usr_dir, "--problem=translate_enxx_own", "--tmp_dir=tmp")
    held_out = Path(done.out.strip(), "dev.jsonl").read_text().splitlines()
    assert list(map(json.loads, held_out)) == [["one", "eins"], ["three", "drei"]]


def test_what_a_folder_asks_for_and_we_lack_is_refused_by_name(call, usr_dir):
    assert "sets vocab_type" in call(t2t_datagen, usr_dir, "--problem=tokens").refusal()


@pytest.mark.parametrize(
    ("name", "task", "kind", "first"),
    [
        ("letters", "text2text", "characters", ("9", "number 9")),
        ("parity", "text2text", "sentencepiece", ("eval0", "even")),
        ("counting", "language_model", "characters", ("", "eval0\neval1\n")),
    ],
)
def test_each_kind_of_problem_gets_its_task(call, usr_dir, name, task, kind, first):
    data = DataDirectory.open(Path(call(t2t_datagen, usr_dir, f"--problem={name}").out.strip()))
    assert (registry.problem(name).task, data.vocabulary_kind) == (task, kind)
    assert next(iter(data.held_out("dev"))) == first
    assert registry.problem("translate_enxx_own").task == "translation"


@pytest.mark.usefixtures("eagerly")
def test_a_run_that_began_as_translation_stays_that(call, usr_dir):
    flags = [usr_dir, "--problem=number_words", "--local_eval_frequency=0"]
    folder = Path("t2t_train/number_words-transformer_tiny")
    load_user_directory(Path("mine"))
    with mock.patch.object(registry.class_of_problem("number_words"), "task", "translation"):
        small = "--hparams=num_hidden_layers=1,hidden_size=8,filter_size=8"
        call(t2t_trainer, *flags, "--hparams_set=transformer_tiny", small, "--train_steps=1")
    assert "Resuming at step 1" in call(t2t_trainer, *flags, "--train_steps=2").err
    assert Run.open(folder).settings.task == "translation"


IMPORTS = """\
import tensor2tensor.layers.modalities as modalities
from tensor2tensor.data_generators.generator_utils import gunzip_file
from tensor2tensor.layers import common_layers
from tensor2tensor.utils.t2t_model import T2TModel
"""


def test_names_that_we_lack_can_be_imported(call, usr_dir):
    Path("mine/numbers.py").write_text(IMPORTS + FOLDER)
    assert call(t2t_datagen, usr_dir, "--problem=number_words").status == 0
    assert not [name for name in sys.modules if name.startswith("tensor2tensor")]


@pytest.mark.parametrize(
    ("use", "name"),
    [
        ("gunzip_file('a', 'b')", "data_generators.generator_utils.gunzip_file"),
        ("common_layers.dense", "layers.common_layers"),
        ("class Mine(T2TModel): pass", "utils.t2t_model.T2TModel"),
        ("if modalities.SIZE: pass", "layers.modalities.SIZE"),
    ],
)
def test_and_fail_where_they_are_used(call, usr_dir, use, name):
    Path("mine/numbers.py").write_text(IMPORTS + use)
    refusal = call(t2t_datagen, usr_dir).refusal()
    assert f"numbers.py, line 5: tensor2tensor.{name} is not implemented here. docs/" in refusal


def test_problems_is_the_old_name_of_problem(call, usr_dir):
    assert "number_words-" in call(t2t_datagen, usr_dir, "--problems", "number_words").out
    assert "Give one" in call(t2t_trainer, "--problems=a", "--problem=b").refusal()
