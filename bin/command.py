"""What all commands share: flags as absl spells them, and one short message for a mistake."""

import argparse
import dataclasses
import functools
import io
import os
import signal
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from t2t_repro import registry
from t2t_repro.base import __version__, console
from t2t_repro.base.errors import UserError, lacking_package, unknown_name
from t2t_repro.base.options import PATH, SWITCH, TEXT, WHOLE, Kind, Options
from t2t_repro.base.runtime import own_the_process
from t2t_repro.convert.locating import load_user_directory
from t2t_repro.convert.tensor2tensor import flags as original_flags
from t2t_repro.metrics.bleu import checked_tokenizer

SENTENCE = Kind(
    "TEXT",
    "text in the locale's encoding",
    lambda text: unicodedata.normalize("NFC", text.encode().decode()),
)
WHOLES = Kind(
    "N",
    "a whole number, or several with commas",
    lambda text: list(dict.fromkeys(WHOLE.accept(int(part)) for part in text.split(","))),
)
MERGED = ("hparams", "decode_hparams")
TOKENIZER = TEXT._replace(metavar="NAME", parse=checked_tokenizer)

USER_ERROR = 2
KILLED_BY = 128  # plus the signal's number, as a shell reports it

Arguments = Sequence[str] | None


class Flags(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None) -> None:
        super().__init__(command, f"{command} [flags]", description, allow_abbrev=False)
        self._names: list[str] = []
        self._given: dict[str, list[str]] = defaultdict(list)  # of the flags that take one value
        self.add_argument("--version", action="version", version=f"t2t-repro {__version__}")

    def add(self, name: str, kind: Kind, help: str, default: Any = None, **how: Any) -> None:
        def parse(text: str) -> Any:
            if not kind.repeated:
                self._given[name].append(text)
            try:
                return kind.accept(kind.parse(text))
            except ValueError:
                message = f"expected {kind.expected}, not {text!r:.80}"
                raise argparse.ArgumentTypeError(message) from None
            except UserError as error:
                raise UserError(f"--{name}: {error}") from None

        self._names.append(f"--{name}")
        how |= {"action": "extend"} if kind.repeated else {}
        how["help"] = f"{help} (default: {default})" if default else help
        self.add_argument(f"--{name}", type=parse, default=default, metavar=kind.metavar, **how)

    def add_options(self, options: type[Options], *only: str, **defaults: Any) -> None:
        """The flags that the library declares, of which a command may have its own `defaults`."""
        for field in dataclasses.fields(options):
            if only and field.name not in only:
                continue
            if field.metadata["kind"] is SWITCH:
                self.switch(field.name, field.metadata["help"])
            else:
                default = defaults.get(field.name, field.default)
                self.add(field.name, default=default, **field.metadata)

    def switch(self, name: str, help: str) -> None:
        self.add(name, SWITCH, help, False, nargs="?", const=True)
        self.add_argument(f"--no{name}", dest=name, action="store_false", help=argparse.SUPPRESS)

    def parse(self, argv: Sequence[str] | None) -> argparse.Namespace:
        flags, extra = self.parse_known_args(argv)
        self._merge_repeated(flags)
        extra = original_flags.take(self.prog, flags, extra)
        if extra and extra[0].startswith("-"):
            see_help = f"See {self.prog} --help."
            raise unknown_name("flag", extra[0].partition("=")[0], self._names, see_help)
        if extra:
            self.error(f"{extra[0]!r} belongs to no flag")
        return flags

    def _merge_repeated(self, flags: argparse.Namespace) -> None:
        """Lists of settings add up. Of any other flag, or any one setting, the last value wins."""
        for name, values in self._given.items():
            if name not in MERGED:
                _warn_of_loss(f"--{name}", values[:-1], values[-1])
                continue
            setattr(flags, name, merged := ",".join(filter(None, values)))
            items = defaultdict(list)
            for item in filter(str.strip, merged.split(",")):
                items[item.partition("=")[0].strip()].append(item.strip())
            for hparam, (*earlier, last) in items.items():
                _warn_of_loss(f"{hparam} in --{name}", earlier, last)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message.removeprefix('argument ')}. See {self.prog} --help.")


def _warn_of_loss(what: str, earlier: list[str], last: str) -> None:
    if lost := [repr(value) for value in earlier if value not in (last, "")]:
        console.warn(f"{what} is given more than once. The last wins; dropped: {', '.join(lost)}.")


def add_registry_flags(flags: Flags) -> None:
    flags.add("t2t_usr_dir", PATH, "a Python package that registers your problems, sets and models")
    flags.switch("registry_help", "list the problems and hparams sets, and exit")


def open_registry(flags: argparse.Namespace) -> bool:
    """Loads the user's folder. False if the registry was only to be listed."""
    load_user_directory(flags.t2t_usr_dir)
    if flags.registry_help:
        print(registry.describe())
    return not flags.registry_help


def command(work: Callable[[Arguments], int | None]) -> Callable[..., int]:
    @functools.wraps(work)
    def main(argv: Arguments = None) -> int:
        own_the_process()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # in any locale
        try:
            status = work(argv)
            sys.stdout.flush()
            return status or 0
        except UserError as error:
            console.note(f"error: {error}")
        except BrokenPipeError:
            # The reader has what it wanted. Keep Python from complaining when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return KILLED_BY + signal.SIGPIPE
        except ModuleNotFoundError as error:
            if not (message := lacking_package(error)):
                raise
            console.note(f"error: {message}")
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            console.note(f"error: {where}{error.strerror or error}.")
        except KeyboardInterrupt:
            console.note("\nInterrupted.")
            return KILLED_BY + signal.SIGINT
        return USER_ERROR

    return main


def each(kind: Kind) -> Kind:
    """For a flag that may be given again."""
    return kind._replace(accept=lambda value: [kind.accept(value)], repeated=True)
