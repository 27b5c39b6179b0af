import re
import shutil
from pathlib import Path

import pytest

from t2t_repro import registry
from t2t_repro.analysis.table3 import ROWS
from t2t_repro.bin import t2t_datagen, t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.run.directory import Run

GUIDE = Path(__file__).parents[1] / "docs/extending.md"


def write_package(source):
    Path("my-code").mkdir()
    Path("my-code/__init__.py").write_text("from . import mine\n")
    Path("my-code/mine.py").write_text(source)
    return "--t2t_usr_dir=my-code"


@pytest.mark.usefixtures("eagerly")
def test_the_guides_example_trains_in_reverse_and_then_needs_neither_code_nor_data(call):
    usr_dir = write_package(re.search(r"```python\n(.*?)```", GUIDE.read_text("utf-8"), re.S)[1])
    for name, word in [
        ("train.en", "one"),
        ("train.nl", "een"),
        ("dev.en", "two"),
        ("dev.nl", "twee"),
    ]:
        Path(name).write_text(f"{word}\n" * 20)
    assert "my_ennl " in call(t2t_trainer, usr_dir, "--registry_help").out

    flags = ["--problem=my_ennl_rev", "--hparams_set=transformer_shallow", "--tmp_dir=."]
    result = call(t2t_trainer, usr_dir, *flags, "--train_steps=1", "--local_eval_frequency=0")
    assert result.status == 0, result.err
    run = Run.open(Path("t2t_train/my_ennl_rev-transformer_shallow"))
    assert run.held_out("dev")[0] == ("twee", "two")
    assert run.settings.languages == ["nl", "en"]

    Path("train.en").write_text("uno\n" * 20)
    assert "the text of my_ennl_rev has changed" in call(t2t_trainer, usr_dir, *flags).refusal()

    shutil.rmtree("my-code")
    shutil.rmtree("t2t_data")
    del registry._problems["my_ennl"], registry._hparams_sets["transformer_shallow"]
    assert call(t2t_decoder, stdin=b"een\n").out.count("\n") == 1
    assert "has no test set" in call(t2t_eval, "--eval_use_test_set").refusal()


HEADER = """from t2t_repro import registry
from t2t_repro.data.problem import TranslationProblem
"""
MISSPELT = """@registry.register_hparams
def mine():
    hparams = registry.hparams("transformer_tiny")
    hparams.num_head = 2
"""
CRASHING = """@registry.register_problem
class Mine(TranslationProblem):
    def generate_samples(self, data_dir, tmp_dir, split):
        yield 1 / 0
"""
FINGERPRINT = """@registry.register_problem
class Mine(TranslationProblem):
    def fingerprint(self, data_dir, tmp_dir):
        return 1 / 0
"""


@pytest.mark.parametrize(
    ("source", "flag", "message"),
    [
        ("import absent", "--registry_help", "mine.py, line 3: ModuleNotFoundError"),
        ("def (", "--registry_help", "(mine.py, line 3)"),
        (MISSPELT, "--hparams_set=mine", "line 6: unknown hparam 'num_head'. Did you mean"),
        (MISSPELT.replace("head ", "heads "), "--hparams_set=mine", "`return hparams`"),
        (MISSPELT.replace("mine", "transformer_big"), "--registry_help", "already registered"),
        (CRASHING, "--problem=mine", "mine.py, line 6: ZeroDivisionError"),
        (FINGERPRINT, "--problem=mine", "mine.py, line 6: ZeroDivisionError"),
        (CRASHING + "    vocab_size = '8'", "--problem=mine", "vocab_size must be a whole"),
        (CRASHING + "    languages = 'en'", "--problem=mine", "languages must be a pair"),
    ],
)
def test_a_mistake_in_users_code_is_reported_with_its_line(call, source, flag, message):
    assert message in call(t2t_trainer, write_package(HEADER + source), flag).refusal()


@pytest.mark.parametrize("name", ["transformer_tiny_v2", "transformer_tiny_student"])
def test_a_users_set_keeps_a_name_that_a_later_release_took(name):
    ours = registry.hparams_set(name)

    def theirs():
        return registry.hparams("transformer_big")

    theirs.__name__ = name
    registry.register_hparams(theirs)
    assert registry.hparams_set(name) is theirs
    registry.register_hparams(ours)  # as when the built-in sets load after the user's
    assert registry.hparams_set(name) is theirs


def test_a_folder_that_is_no_package_is_refused(call):
    assert "__init__.py does not exist" in call(t2t_datagen, "--t2t_usr_dir=.").refusal()


SETS = """base base_single_gpu base_v1 base_v2 base_v3 big big_enfr big_single_gpu parsing
parsing_tiny tiny tiny_v2 tiny_long tiny_long_v2 tiny_student small test
l2 l4 l8 l10 h1 h4 h16 h32 k128 k256 ff1024 ff4096 hs256
hs1024 dr0 dr2 ls0 ls2 big_dr1 big_dr2"""


def test_the_listing_has_every_built_in_name(call):
    listed = re.findall(r"^  (\w+) +\w", call(t2t_datagen, "--registry_help").out, re.M)
    assert listed == [
        *["demo_ende", "multi30k_ende", "multi30k_enfr", "parallel_text", "text2text_tmpdir"],
        *["translate_ende_wmt32k", "translate_enfr_wmt32k", "treebank_parsing"],
        *["wmt14_ende", "wmt14_enfr", "wmt14_stand_in"],
        *["wsj_parsing", "wsj_parsing_semisupervised"],
        *sorted(f"table3_{row.name}" for row in ROWS),
        *sorted(f"transformer_{name}" for name in SETS.split()),
    ]


def test_the_papers_problems_have_the_papers_vocabularies():
    sizes = [registry.problem(name).vocab_size for name in ("wmt14_ende", "wmt14_enfr_rev")]
    assert sizes == [37_000, 32_000]
