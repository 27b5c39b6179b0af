"""Problems, sets, models, schedules and tasks by name. Built-in ones load as a user's do."""

import contextlib
import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from t2t_repro.base import console
from t2t_repro.base.errors import UserError, reporting_user_code, unknown_name, user_directories
from t2t_repro.base.runtime import ready_for_tensorflow
from t2t_repro.config import HParams
from t2t_repro.data.problem import Problem
from t2t_repro.data.sources import Sources
from t2t_repro.metrics import LOSS, PERPLEXITY, Metric
from t2t_repro.run.directory import BUILT_IN_MODEL, RESTORE, SETTINGS, Run
from t2t_repro.tasks.language_model.task import LanguageModelling
from t2t_repro.tasks.parsing.task import Parsing
from t2t_repro.tasks.text2text import Text2Text
from t2t_repro.tasks.translation import Task

REVERSED_SUFFIX = "_rev"
BUILT_INS = "t2t_repro.problems", "t2t_repro.hparams"
TASKS: dict[str, type[Task]] = {"translation": Task, "text2text": Text2Text, "parsing": Parsing}
TASKS |= {"language_model": LanguageModelling}
# For each task, the problem that reads the user's own files.
OWN_FILES = {task: task for task in TASKS}
OWN_FILES |= {"translation": "parallel_text", "parsing": "treebank_parsing"}

HParamsSet = Callable[[], HParams]
Schedule = Callable[[HParams, int, float], float]  # the rate, of the step and the share spent
ProblemClass = TypeVar("ProblemClass", bound=type[Problem])
ModelClass = TypeVar("ModelClass", bound=type)

_models: dict[str, type | None] = {BUILT_IN_MODEL: None}
_problems: dict[str, type[Problem]] = {}
_hparams_sets: dict[str, HParamsSet] = {}
_schedules: dict[str, Schedule] = {}
_replaced_sets: dict[str, HParamsSet] = {}  # built-in ones whose names the user has taken


def register_problem(problem_class: ProblemClass) -> ProblemClass:
    """Registers a class under its name in snake case: `Wmt14Ende` becomes `wmt14_ende`."""
    if not (isinstance(problem_class, type) and issubclass(problem_class, Problem)):
        raise UserError(
            "@registry.register_problem goes on a subclass of TranslationProblem, "
            "Text2TextProblem or LanguageModelProblem."
        )
    add_problem(_snake_case(problem_class), problem_class)
    return problem_class


def register_model(model_class: ModelClass) -> ModelClass:
    """Registers a subclass of `t2t_repro.layers.Transformer`, likewise."""
    if not (isinstance(model_class, type) and hasattr(model_class, "named_weights")):
        raise UserError("@registry.register_model goes on a subclass of layers.Transformer.")
    if _snake_case(model_class) == BUILT_IN_MODEL:
        raise UserError(
            "a run records only its model's name, so yours would be taken for the built-in "
            "Transformer. Give the class another name."
        )
    _add(_models, "model", _snake_case(model_class), model_class)
    return model_class


def add_problem(name: str, problem_class: type[Problem]) -> None:
    _add(_problems, "problem", name, problem_class)


def register_hparams(function: HParamsSet) -> HParamsSet:
    """Registers a function that returns HParams, under the function's name."""
    if replaced := _add(_hparams_sets, "hparams set", function.__name__, function):
        _replaced_sets[function.__name__] = replaced
    return function


def register_schedule(function: Schedule) -> Schedule:
    """Registers a value of `learning_rate_schedule`, likewise."""
    _add(_schedules, "schedule", function.__name__, function)
    return function


def schedules() -> dict[str, Schedule]:
    """The user's own."""
    return _schedules


def class_of_problem(name: str) -> type[Problem] | None:
    _load_built_ins()
    return _problems.get(name)


def problem(name: str, sources: Sources | None = None) -> Problem:
    """The problem of that name. The suffix `_rev` swaps source and target."""
    _load_built_ins()
    base = name if name in _problems else name.removesuffix(REVERSED_SUFFIX)
    if base not in _problems:
        raise unknown_name("problem", base, _problems)
    with reporting_user_code(f"problem {base}"):
        sources = sources or Sources()
        instance = _problems[base].for_sources(sources)(name=base, reverse=base != name)
        instance.sources = sources
        instance.check()
    return instance


def hparams_set(name: str) -> HParamsSet:
    _load_built_ins()
    if name not in _hparams_sets:
        raise unknown_name("hparams set", name, _hparams_sets, "See --registry_help.")
    return _hparams_sets[name]


def hparams(name: str) -> HParams:
    """A fresh copy of the set of that name. A user's set may ask for the one that it replaces."""
    function = hparams_set(name)
    _hparams_sets[name] = _replaced_sets.get(name, function)
    try:
        with reporting_user_code(f"hparams set {name}"):
            result = function()
    finally:
        _hparams_sets[name] = function
    if not isinstance(result, HParams):
        raise UserError(f"hparams set {name} must end with `return hparams`.")
    return result


def model(name: str) -> type | None:
    """None for the built-in one, which is the task's to make."""
    if name not in _models:
        advice = "Only the Transformer is built in. For your own, give --t2t_usr_dir."
        raise unknown_name("model", name, _models, advice)
    return _models[name]


def name_of_model(model_class: type) -> str | None:
    return next((name for name, known in _models.items() if known is model_class), None)


def model_of(run: Run) -> type | None:
    """A run names its model, and holds none of its code."""
    if (name := run.settings.model) not in _models:
        raise UserError(
            f"{run.path} needs the code of its model, {name!r:.60}. Give --t2t_usr_dir with the "
            "folder that registers it, or in Python import that first."
        )
    return _models[name]


def task_of(run: Run) -> Task:
    task, vocabulary = task_class(run), run.vocabulary()
    if task.writes_trees != bool(vocabulary.symbols):
        raise UserError(
            f"{run.path / SETTINGS} does not fit the run's vocabulary, which is not one for "
            f"{run.settings.task}. {RESTORE}"
        )
    return task(vocabulary, model_of(run), run.settings)


def task_class(run: Run) -> type[Task]:
    if run.settings.task not in TASKS:
        cause = unknown_name("task", run.settings.task, TASKS)
        raise UserError(f"{run.path / SETTINGS} is damaged, or from a later release: {cause}")
    return TASKS[run.settings.task]


def metrics_of(task: type[Task]) -> dict[str, Metric]:
    """Those that can choose a checkpoint."""
    return {metric.key: metric for metric in (*task.metrics, LOSS, PERPLEXITY)}


def metric_of(run: Run) -> Metric:
    """The one that chooses its best checkpoint."""
    task = task_class(run)
    known = metrics_of(task)
    key = run.settings.metric or task.metric.key
    if key not in known:
        raise UserError(
            f"{run.path / SETTINGS} is damaged, or from a later release: unknown metric "
            f"{run.settings.metric!r:.40}."
        )
    return known[key]


def describe() -> str:
    """Everything registered, each with the first line of its docstring."""
    _load_built_ins()
    width = max(map(len, [*_problems, *_hparams_sets]))

    def rows(entries: dict[str, Any]) -> Iterator[str]:
        for name, entry in sorted(entries.items()):
            summary = (entry.__doc__ or "").strip().partition("\n")[0]
            yield f"  {name:{width}}  {summary}".rstrip()

    problems = f"Problems (--problem; add {REVERSED_SUFFIX} to swap source and target):"
    sets = "Hparams sets (--hparams_set):"
    theirs = list(rows({name: entry for name, entry in _models.items() if entry}))
    models = ["", "Your models (--model):", *theirs] if theirs else []
    return "\n".join([problems, *rows(_problems), "", sets, *rows(_hparams_sets), *models])


def load_user_directory(directory: Path) -> None:
    """Imports a package, so that its decorators register what it defines."""
    _load_built_ins()
    init = directory.resolve() / "__init__.py"
    if not init.is_file():
        raise UserError(
            f"--t2t_usr_dir: {directory / '__init__.py'} does not exist. "
            "It must define your problems and sets, or import the modules that do."
        )
    # A name of our own, so that a folder called `json` or `problems` shadows nothing.
    name = f"t2t_usr_{hashlib.sha256(bytes(init)).hexdigest()[:8]}"
    if name in sys.modules:
        return
    user_directories.add(init.parent)
    spec = importlib.util.spec_from_file_location(name, init)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        with (
            ready_for_tensorflow(),
            reporting_user_code("--t2t_usr_dir"),
            _under_its_own_name(init, sys.modules[name]),
        ):
            spec.loader.exec_module(sys.modules[name])
    except UserError:
        del sys.modules[name]
        raise


@contextlib.contextmanager
def _under_its_own_name(init: Path, package: ModuleType) -> Iterator[None]:
    """While it loads, `from my_folder import corpus` works too, if that name is free."""
    name = init.parent.name
    is_free = name.isidentifier() and name not in sys.modules
    if is_free and (other := importlib.util.find_spec(name)) and other.origin:
        is_free = init.samefile(other.origin) if other.has_location else False
    if is_free:
        sys.modules[name] = package
    try:
        yield
    finally:
        if is_free:
            for loaded in [key for key in sys.modules if key.partition(".")[0] == name]:
                del sys.modules[loaded]


def _snake_case(kind: type) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", kind.__name__).lower()


def _load_built_ins() -> None:
    for package in BUILT_INS:
        importlib.import_module(package)


def _is_built_in(entry: object) -> bool:
    return entry.__module__.startswith(BUILT_INS)


def _add(entries: dict[str, Any], kind: str, name: str, entry: Any) -> Any:
    """The user's own registration wins. Returns the built-in entry that it replaces, if any."""
    if not _is_built_in(entry):
        _load_built_ins()
    if (replaced := entries.get(name)) and not _is_built_in(replaced):
        raise UserError(f"the {kind} {name} is already registered. Give one of them another name.")
    if replaced:
        console.note(f"Your own {kind} {name} takes the place of the built-in one.")
    entries[name] = entry
    return replaced
