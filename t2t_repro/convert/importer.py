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
from t2t_repro.convert.huggingface import marian_mt, t5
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

READERS = {"marian": marian_mt.read, "t5": t5.read}  # by transformers' model_type
PROBLEM, HPARAMS_SET = "parallel_text", "imported"  # what fine-tuning takes by default


def write_run(
    model: str, languages: Asked, prefix: str | None, decode_hparams: str, path: Path
) -> Run:
    with new_run_folder(path) as partial, opened(model, partial) as files:
        published = _read(files, languages, prefix)
        vocabulary = published.vocabulary
        origin = {"model": files.name, "revision": files.revision, "licence": _licence(files)}
        settings = RunSettings(
            task="translation",
            problem=PROBLEM,
            languages=published.languages,
            synthetic=False,
            data_fingerprint="",
            vocab_size=len(vocabulary),
            vocabulary_kind=vocabulary.kind,
            vocabulary_sha256=hashlib.sha256(vocabulary.to_bytes()).hexdigest(),
            hparams_set=HPARAMS_SET,
            hparams=chosen_search(files.name, published.hparams, published.lacking, decode_hparams),
            prompts=published.prompts,
            random_seed=1,
            warm_start_from=None,
            origin={name: value for name, value in origin.items() if value},
        )
        run = Run(partial, settings)
        run.checkpoints.write("best", 0, published.weights)
        published.tensors.check_all_used()
        run.create(vocabulary, {"dev": [], "test": []})
    source, target = settings.languages
    pair = "" if source in Problem.languages else f", from {source} to {target}"
    console.note(f"Imported {files.name}{pair}. Its licence: {origin['licence']}.")
    return Run.open(path)


def _read(files: Files, languages: Asked, prefix: str | None) -> Published:
    if files.find("config.json"):
        kind = str(files.json("config.json").get("model_type"))
        if not (read := READERS.get(kind)):
            raise UserError(
                f"{files.name} has model_type={kind:.40}. Only marian and t5 are supported."
            )
    elif marian.is_model(files):
        read = marian.read
    else:
        raise UserError(f"{files.name} has neither transformers' config.json nor Marian's .npz.")
    try:
        return read(files, languages, prefix)
    except KeyError as error:
        raise UserError(f"the settings of {files.name} lack {error}.") from None
    except (TypeError, ValueError, AttributeError) as error:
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
    model: str = flag(TEXT._replace(accept=os.fspath), "a folder, a zip or a Hugging Face name")
    languages: str | None = flag(TEXT, "source and target, as en,de, if the model has a choice")
    prefix: str | None = flag(TEXT, "text to put before each source (default: T5's own task)")
    decode_hparams: str = flag(TEXT, "changes to its search, as repetition_penalty=1", "")
    output_dir: Path | None = flag(OUTPUT, "the new run (default: t2t_train/<the model's name>)")

    def write_run(self) -> Path:

        if not self.model:
            raise UserError("give --model: a folder, a zip, or a name such as google-t5/t5-small.")
        languages = Sources(languages=self.languages).language_pair()
        name = PurePath(os.path.abspath(self.model)).name.removesuffix(".zip")  # noqa: PTH100
        path = self.output_dir or RUNS_ROOT / name
        return write_run(
            self.model,
            list(languages) if languages else None,
            self.prefix,
            self.decode_hparams,
            path,
        ).path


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
