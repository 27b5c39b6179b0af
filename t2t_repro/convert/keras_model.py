"""A run from a model that was trained elsewhere, as under Keras's `fit`."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.run.averaging import new_run_folder
from t2t_repro.run.directory import BUILT_IN_MODEL, Run
from t2t_repro.run.sharing import create_copy

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer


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
