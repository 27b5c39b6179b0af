"""This project: the decoder's own batches and search, on either engine."""

from pathlib import Path

from t2t_repro.base.runtime import own_the_process
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.translator import Translator
from t2t_repro.run.directory import Run
from t2t_repro.text.vocabulary import EOS_ID

from .serving import Spec, Worker, serve


def build(spec: Spec) -> Worker:
    own_the_process()
    run = Run.open(Path(spec["run"]))
    options = EngineOptions(engine=spec["engine"], quantization=spec["quantization"])
    translator = Translator.open([(run, run.checkpoints.for_decoding())], options, in_bulk=True)

    def decode(sources: list[list[int]]) -> int:
        hparams = run.settings.hparams.decoding()
        hparams.extra_length = spec["length"] - len(sources[0]) - 1
        found = translator.search([[*ids, EOS_ID] for ids in sources], hparams)
        return sum(len(best.ids) for [best] in found)

    return decode


if __name__ == "__main__":
    serve(build)
