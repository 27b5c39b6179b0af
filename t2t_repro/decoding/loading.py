"""From a run directory to a translator."""

from pathlib import Path

from t2t_repro import console
from t2t_repro.decoding.translator import Translator
from t2t_repro.run.checkpoints import assign, describe_checkpoint, open_arrays
from t2t_repro.run.directory import Run
from t2t_repro.runtime import start_tensorflow


def load_translator(run: Run, checkpoint: Path) -> Translator:
    vocabulary = run.vocabulary()
    with open_arrays(checkpoint) as arrays:
        console.note(f"Using {describe_checkpoint(checkpoint)} of {run.path}.")
        start_tensorflow()
        from t2t_repro.decoding.tensorflow_engine import TensorFlowEngine
        from t2t_repro.model.transformer import Transformer

        model = Transformer(run.settings.hparams, len(vocabulary))
        model.build()
        assign(model.named_weights(), arrays, checkpoint)
    return Translator(TensorFlowEngine(model), vocabulary, run.settings.hparams.max_length)
