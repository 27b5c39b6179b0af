import re
import shutil
from pathlib import Path

import pytest

from t2t_repro import registry
from t2t_repro.base.errors import UserError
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
        (MISSPELT * 2, "--registry_help", "already registered"),
        (CRASHING, "--problem=mine", "mine.py, line 6: ZeroDivisionError"),
        (FINGERPRINT, "--problem=mine", "mine.py, line 6: ZeroDivisionError"),
        (CRASHING + "    vocab_size = '8'", "--problem=mine", "vocab_size must be a whole"),
        (CRASHING + "    languages = 'en'", "--problem=mine", "languages must be a pair"),
    ],
)
def test_a_mistake_in_users_code_is_reported_with_its_line(call, source, flag, message):
    assert message in call(t2t_trainer, write_package(HEADER + source), flag).refusal()


@pytest.mark.parametrize("name", ["transformer_big", "transformer_base_v3", "table3_base"])
def test_a_users_set_wins_over_any_built_in_one_and_may_build_on_it(name, capsys):
    def theirs():
        return registry.hparams(name).overridden("num_heads=2")

    theirs.__name__, ours = name, registry.hparams(name)
    registry.register_hparams(theirs)
    assert f"Your own hparams set {name} takes the place of" in capsys.readouterr().err
    assert ours.differences(registry.hparams(name)) == ["num_heads"]
    with pytest.raises(UserError, match="already registered"):
        registry.register_hparams(theirs)


def test_so_does_a_users_problem(call):
    result = call(t2t_datagen, write_package(HEADER + CRASHING.replace("Mine", "DemoEnde")))
    assert "Your own problem demo_ende takes the place of" in result.err
    assert "ZeroDivisionError" in result.refusal()


def test_a_folder_that_is_no_package_is_refused(call):
    assert "__init__.py does not exist" in call(t2t_datagen, "--t2t_usr_dir=.").refusal()


def test_the_listing_has_the_papers_names_each_with_a_summary(call):
    listed = re.findall(r"^  (\w+) +\w", call(t2t_datagen, "--registry_help").out, re.M)
    assert {"wmt14_ende", "wsj_parsing", "transformer_base", "transformer_big"} <= {*listed}
    assert listed == [*sorted(registry._problems), *sorted(registry._hparams_sets)]


def test_the_papers_problems_have_the_papers_vocabularies():
    sizes = [registry.problem(name).vocab_size for name in ("wmt14_ende", "wmt14_enfr_rev")]
    assert sizes == [37_000, 32_000]
