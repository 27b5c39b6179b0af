"""This project, from text to text, as `t2t-decoder` with `repair=false`."""

from pathlib import Path

from t2t_repro.base.runtime import own_the_process
from t2t_repro.convert.locating import directed
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.requests import requests
from t2t_repro.inference.translator import Translator
from t2t_repro.run.directory import Run

from .serving import Spec, Worker, serve_lines


def build(spec: Spec) -> Worker:
    own_the_process()
    run = directed(Run.open(Path(spec["run"])), None, spec["languages"])
    members, options = [(run, run.checkpoints.for_decoding())], EngineOptions(**spec["engine"])
    translator = Translator.open(members, options, in_bulk=not spec["singly"])
    return lambda lines: [
        best.text for [best] in translator.translate(requests(lines, run.search()))
    ]


if __name__ == "__main__":
    serve_lines(build)
