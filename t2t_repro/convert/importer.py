"""Making a run of a published model's files, or of a Keras model that was trained under `fit`."""

import dataclasses
import hashlib
import os
import re
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import numpy as np

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import TEXT, Options, flag
from t2t_repro.convert import marian
from t2t_repro.convert.huggingface import bart, marian_mt, t5
from t2t_repro.convert.published.choosing import check_room, default_model
from t2t_repro.convert.published.files import Files, opened
from t2t_repro.convert.published.model import Asked, Published, chosen_search
from t2t_repro.data.problem import Problem
from t2t_repro.data.sources import Sources
from t2t_repro.run.averaging import new_run_folder
from t2t_repro.run.directory import BUILT_IN_MODEL, Run, RunSettings
from t2t_repro.run.locating import RUNS_ROOT
from t2t_repro.run.outputs import OUTPUT
from t2t_repro.run.sharing import create_copy

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer

READERS = {"marian": marian_mt.read, "t5": t5.read, "mt5": t5.read}  # by transformers' model_type
READERS |= dict.fromkeys(bart.FAMILIES, bart.read)
PROBLEM, HPARAMS_SET = "parallel_text", "imported"  # what fine-tuning takes by default


def write_run(options: "ImportOptions", model: str, languages: Asked, path: Path) -> Run:
    with new_run_folder(path) as partial, opened(model, options.revision, partial) as files:
        files.find("config.json")  # which settles the revision, and names a wrong name
        licence = _licence(files)
        use = ", which does not allow commercial use" * ("-nc" in licence.lower())
        console.note(f"The licence of {files.name}: {licence}{use}.")
        published = _read(files, languages, options.prefix, partial)
        vocabulary, named, task = published.offer
        origin = {"model": files.name, "revision": files.revision, "licence": licence}
        search = published.hparams, published.lacking, options.decode_hparams
        settings = RunSettings(
            task=task,
            problem=PROBLEM,
            languages=named,
            multilingual=vocabulary.is_open,
            synthetic=False,
            data_fingerprint="",
            vocab_size=len(vocabulary),
            vocabulary_kind=vocabulary.kind,
            vocabulary_sha256=hashlib.sha256(vocabulary.to_bytes()).hexdigest(),
            hparams_set=HPARAMS_SET,
            hparams=chosen_search(files.name, *search),
            random_seed=1,
            warm_start_from=None,
            origin={name: value for name, value in origin.items() if value},
        )
        run = Run(partial, settings)
        run.checkpoints.write("best", 0, published.weights)
        published.tensors.check_all_used()
        run.create(vocabulary, {"dev": [], "test": []})
    what = "" if named[0] in Problem.languages else ", from {} to {}".format(*named)
    what += ", with all its directions" * vocabulary.is_open + ", as text2text" * (
        task == "text2text"
    )
    console.note(f"Imported {files.name}{what}.")
    return Run.open(path)


def _read(files: Files, languages: Asked, prefix: str | None, folder: Path) -> Published:
    if files.find("config.json"):
        kind = str(files.json("config.json").get("model_type"))
        if not (read := READERS.get(kind)):
            known = ", ".join(READERS)
            raise UserError(f"{files.name} has model_type={kind:.40}. Only {known} are supported.")
    elif marian.is_model(files):
        read = marian.read
    else:
        raise UserError(f"{files.name} has neither transformers' config.json nor Marian's .npz.")
    try:
        if read is not marian.read:
            check_room(files.name, files.json("config.json"), folder)
        return read(files, languages, prefix)
    except KeyError as error:
        raise UserError(f"the settings of {files.name} lack {error}.") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise UserError(
            f"the settings of {files.name} have a wrong value: {error!s:.200}"
        ) from None


def _licence(files: Files) -> str:
    """As a model card names it, or else the title of the licence's own text."""
    if named := re.search(r"^license:\s*(?:- )?(.*\S)", files.text("README.md"), re.MULTILINE):
        return named[1].strip("'\"")[:200]
    texts = (files.text(name).strip() for name in files.matching("LICENSE*"))
    return next((text.splitlines()[0][:200] for text in texts if text), "not stated")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImportOptions(Options):
    model: str | None = flag(
        TEXT._replace(accept=os.fspath),
        "a folder, a zip or its address, or a Hugging Face name (default: one for --languages)",
    )
    revision: str = flag(TEXT, "a branch, tag or commit on Hugging Face (default: main)", "")
    languages: str | None = flag(TEXT, "source and target, as en,de (default: all that it has)")
    prefix: str | None = flag(TEXT, "text to put before each source (default: T5's own task)")
    decode_hparams: str = flag(TEXT, "changes to its search, as repetition_penalty=1", "")
    output_dir: Path | None = flag(OUTPUT, "the new run (default: t2t_train/<the model's name>)")

    def write_run(self) -> Path:
        languages = list(Sources(languages=self.languages).language_pair() or ())
        if not (self.model or languages) or (self.revision and not self.model):
            raise UserError(
                "give --model: a folder, a zip, or a name such as google-t5/t5-small. "
                "Or to have one chosen, give only --languages."
            )
        model = self.model or default_model(languages)
        name = PurePath(os.path.abspath(model)).name.partition("?")[0]  # noqa: PTH100
        path = self.output_dir or RUNS_ROOT / name.removesuffix(".zip")
        return write_run(self, model, languages or None, path).path


def save_as_run(model: "Transformer", like: Run, path: Path) -> Run:
    """It has no optimizer's state, so it can be fine-tuned but not resumed."""
    if not hasattr(model, "named_weights") or not model.built:
        raise UserError("save takes a layers.Transformer that has been built or called.")
    kind, vocabulary = type(model), like.vocabulary()
    name = (
        BUILT_IN_MODEL if kind.__module__.startswith("t2t_repro.") else registry.name_of_model(kind)
    )
    if not name:
        raise UserError(f"{kind.__name__} needs @registry.register_model, or no run could name it.")
    if model.vocab_size != len(vocabulary):
        raise UserError(
            f"the model has {model.vocab_size:,} ids, and the vocabulary of {like.path} has "
            f"{len(vocabulary):,}. Give the run whose vocabulary it was trained with."
        )
    # Layers that were frozen for `fit` are weights all the same.
    weights = {weight.path.removeprefix(f"{model.path}/"): weight for weight in model.weights}
    with new_run_folder(path) as partial:
        run = create_copy(like, partial, hparams=model.hparams, model=name, original_hparams=None)
        run.checkpoints.write(
            "best", 0, ((n, np.asarray(w, np.float32)) for n, w in weights.items())
        )
        with run.checkpoints.for_decoding() as written:  # refuses a model whose layers were swapped
            registry.task_of(run).load_model(model.hparams, written)
    return Run.open(path)
