"""From a published model's files to a run."""

import hashlib
import re
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.convert.published import marian, marian_mt, search, t5
from t2t_repro.convert.published.files import Files, opened
from t2t_repro.convert.published.languages import Asked
from t2t_repro.convert.published.model import Published
from t2t_repro.data.problem import Problem
from t2t_repro.run.averaging import new_run_folder
from t2t_repro.run.directory import Run, RunSettings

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
            hparams=search.chosen(files.name, published.hparams, published.lacking, decode_hparams),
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
