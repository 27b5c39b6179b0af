"""The `tensor2tensor` modules that an old --t2t_usr_dir imports. They exist only while it loads.

Any name can be imported from them. One that we lack fails when it is used.
"""

import contextlib
import copy
import functools
import importlib.abc
import importlib.machinery
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.convert.tensor2tensor import problem_api
from t2t_repro.convert.tensor2tensor.hparams import OriginalSet, warn_of_no_effect
from t2t_repro.convert.tensor2tensor.values import BASE, SETS, Values

USES = "call mro_entries bool iter len getitem contains eq lt gt int float index str format fspath"
USES += " add radd sub rsub mul rmul enter instancecheck subclasscheck"


class Module(types.ModuleType):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__ = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # the import system and `inspect` ask for these
            raise AttributeError(name)
        return _absent(f"{self.__name__}.{name}")


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes an empty Module of each one that is asked for."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        is_theirs = name.startswith("tensor2tensor.")
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_theirs else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> Module:
        return Module(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        """It has no code."""


def _absent(name: str) -> object:
    def fail(*_: Any, **__: Any) -> NoReturn:
        raise UserError(
            f"{name} is not implemented here. docs/tensor2tensor.md lists the names that exist."
        )

    def attribute(_: object, attribute: str) -> NoReturn:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        fail()

    return type(
        name, (), {f"__{use}__": fail for use in USES.split()} | {"__getattr__": attribute}
    )()


class HParams(types.SimpleNamespace):
    """What the original's set functions return."""

    def __init__(self, **values: Any) -> None:
        super().__init__(**values, _at_first=copy.deepcopy(values))

    def add_hparam(self, name: str, value: Any) -> None:
        setattr(self, name, value)

    set_hparam = add_hparam

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def values(self) -> Values:
        return {name: value for name, value in vars(self).items() if name != "_at_first"}


@contextlib.contextmanager
def original_names() -> Iterator[None]:
    def take_out() -> dict[str, types.ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] == "tensor2tensor"]
        return {name: sys.modules.pop(name) for name in names}

    hidden = take_out()
    sys.modules.update(_modules())
    sys.meta_path.insert(0, finder := Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        take_out()
        sys.modules.update(hidden)


def _modules() -> dict[str, types.ModuleType]:
    def names(*wanted: str) -> dict[str, Any]:
        return {name: getattr(problem_api, name) for name in wanted}

    contents = {
        "data_generators.problem": names("Problem", "DatasetSplit"),
        "data_generators.text_problems": names(
            *("Text2TextProblem", "Text2ClassProblem", "Text2SelfProblem", "VocabType"),
            *("txt_line_iterator", "text2class_txt_iterator", "text2self_txt_iterator"),
            *("text2text_txt_iterator", "text2text_txt_tab_iterator"),
        ),
        "data_generators.translate": names("TranslateProblem"),
        "data_generators.generator_utils": names("maybe_download"),
        "data_generators.text_encoder": {"PAD": "<pad>", "EOS": "<EOS>", "PAD_ID": 0, "EOS_ID": 1},
        "models.transformer": {
            "Transformer": type("Transformer", (), {}),
            **{name: functools.partial(_original_set, name) for name in SETS},
        },
        "utils.registry": {
            "register_problem": _decorator(_register_problem),
            "register_hparams": _decorator(_register_hparams),
            "register_model": _decorator(_leave_out),
            "register_ranged_hparams": _decorator(_leave_out),
        },
    }
    modules: dict[str, types.ModuleType] = {}

    def module(name: str) -> types.ModuleType:
        if name not in modules:
            modules[name] = Module(name)
            parent, _, child = name.rpartition(".")
            if parent:
                setattr(module(parent), child, modules[name])
        return modules[name]

    for name, members in contents.items():
        vars(module(f"tensor2tensor.{name}")).update(members)
    return modules


def _original_set(name: str) -> HParams:
    return HParams(**copy.deepcopy(BASE | SETS[name]))


def _decorator(register: Callable[[Any, str], None]) -> Callable[..., Any]:
    """It can be used bare, or called with a name."""

    def decorate(target: Any = None, name: str | None = None) -> Any:
        if target is None or isinstance(target, str):
            return functools.partial(decorate, name=target or name)
        word_starts = r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z0-9])(?=[A-Z])"
        register(target, name or re.sub(word_starts, "_", target.__name__).lower())
        return target

    return decorate


def _register_problem(theirs: Any, name: str) -> None:
    if not (isinstance(theirs, type) and issubclass(theirs, problem_api.Text2TextProblem)):
        _leave_out(theirs, name)
        return
    theirs.name = name
    registry.add_problem(name, problem_api.as_our_problem(theirs))


def _register_hparams(function: Callable[[], Any], name: str) -> None:
    @functools.cache  # so that it warns once
    def changes() -> Values:
        if not isinstance(hparams := function(), HParams):
            raise UserError(f"hparams set {name} must end with `return hparams`.")
        values, first = hparams.values(), hparams._at_first
        warn_of_no_effect({k: v for k, v in values.items() if first.get(k, ...) != v}, values)
        return {k: v for k, v in values.items() if k in BASE and BASE[k] != v}

    registry.register_hparams(OriginalSet(name, function.__doc__, changes))


def _leave_out(_: Any, name: str) -> None:
    console.warn(f"{name} is left out: only text-to-text problems and sets can be registered.")
