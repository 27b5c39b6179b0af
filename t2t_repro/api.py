"""What `t2t_repro` offers to Python programs. docs/python.md is the promise."""

import math
import os
import signal
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.base.options import local_path
from t2t_repro.decoding.paragraphs import Paragraphs
from t2t_repro.decoding.translator import requests
from t2t_repro.documents.formats import Format as DocumentFormat
from t2t_repro.export.ctranslate2.spec import Quantization
from t2t_repro.export.exporter import Format, export
from t2t_repro.loading.engines import EngineName, load_translator
from t2t_repro.loading.importing import ImportOptions
from t2t_repro.loading.models import default_export_dir, find_weights
from t2t_repro.loading.outputs import output_path
from t2t_repro.loading.problems import DataOptions, generate
from t2t_repro.training.options import TrainingOptions
from t2t_repro.training.saving import save_as_run

if TYPE_CHECKING:
    from t2t_repro.documents.document import TranslatedDocument
    from t2t_repro.loading.documents import DocumentReader
    from t2t_repro.model.transformer import Transformer

AnyPath = str | os.PathLike[str]


class TrainedModel:
    """What `load` returns."""

    def __init__(self, path: Path, engine: EngineName, quantization: Quantization) -> None:
        run, checkpoint = find_weights(path)
        # For TensorFlow, that would change the threads of the caller's whole process.
        in_bulk = engine == "ctranslate2"
        self._translator = load_translator(run, checkpoint, engine, quantization, in_bulk)
        self._paragraphs = Paragraphs(run, self._translator.task)
        self._hparams, self._checkpoint = run.settings.hparams, checkpoint
        self._run, self._readers = run, dict[str | None, "DocumentReader"]()

    def translate(
        self,
        lines: Iterable[str],
        *,
        beam_size: int | None = None,
        alpha: float | None = None,
        extra_length: int | None = None,
        constrained: bool | None = None,
    ) -> list[str]:
        """One translation for each line, as `t2t-decoder` gives. None takes the run's setting."""
        if isinstance(lines, str):
            raise UserError("translate takes a list of strings, not one string.")
        given = {"beam_size": beam_size, "alpha": alpha, "extra_length": extra_length}
        given["constrained"] = constrained
        changes = {name: value for name, value in _plain(given).items() if value is not None}
        asked = requests(map(_text, lines), self._hparams.decoding().updated(changes))
        results = self._translator.translate(self._paragraphs.watch(asked))
        return [beams[0].text for beams in results]

    def translate_document(
        self,
        text: str,
        *,
        format: DocumentFormat = "text",
        glossary: AnyPath | Mapping[str, str] | None = None,
        languages: str | None = None,
    ) -> "TranslatedDocument":
        """Does what `t2t-translate` does. A glossary is a table's path, or a dict of terms."""
        from t2t_repro.documents.glossary import Glossary, read_glossary
        from t2t_repro.loading.documents import DocumentReader, sentence_translator

        _text(text)
        if languages not in self._readers:
            self._readers[languages] = DocumentReader(self._run, languages)
        reader = self._readers[languages]
        if isinstance(glossary, str | os.PathLike):
            terms = read_glossary(local_path(glossary), reader.languages, None)
        else:
            terms = Glossary((_text(a), _text(b)) for a, b in dict(glossary or {}).items())
        document = reader.read(text, format, "the text")
        translator = sentence_translator(self._translator, self._hparams.decoding(), terms)
        return document.translated(translator.translate(document.sentences))

    def score(self, pairs: Iterable[tuple[str, str]]) -> list[float]:
        """Each target's mean cross-entropy, in nats a piece: lower is likelier.

        A pair with a side of over 2,048 pieces gets NaN.
        """
        scores = self._translator.score(map(_pair, pairs))
        return [score.cross_entropy / score.tokens if score else math.nan for score in scores]

    def transformer(self) -> "Transformer":
        """A new Keras model, read again from the same checkpoint."""
        return self._translator.task.load_model(self._hparams, self._checkpoint)


def load(
    run_dir: AnyPath, *, engine: EngineName = "tensorflow", quantization: Quantization = "float32"
) -> TrainedModel:
    """The model that `t2t-decoder` would use. `run_dir` may also be one of a run's checkpoints."""
    return TrainedModel(local_path(run_dir), engine, quantization)


def generate_data(problem: str, **flags: Any) -> Path:
    """Does what `t2t-datagen` does with those flags, and returns the data's folder."""
    return generate(DataOptions.from_keywords(_plain({"problem": problem, **flags}))).path


def train(**flags: Any) -> Path:
    """Does what `t2t-trainer` does with those flags, and returns the run directory.

    Ctrl-C and SIGTERM save, and then have their usual effect on the program.
    """
    from t2t_repro.training import trainer

    result = trainer.train(TrainingOptions.from_keywords(_plain(flags)))
    if result.stopped_by_signal:
        signal.raise_signal(result.stopped_by_signal)
    return result.run.path


def import_model(model: AnyPath, **flags: Any) -> Path:
    """Does what `t2t-import` does with those flags, and returns the run directory."""
    return ImportOptions.from_keywords({"model": model, **flags}).write_run()


def save(transformer: "Transformer", output_dir: AnyPath, *, like: AnyPath) -> Path:
    """A new run of a Keras model, with the vocabulary and held-out pairs of the run `like`."""
    run, _ = find_weights(local_path(like))
    return save_as_run(transformer, run, output_path(output_dir)).path


def export_model(
    run_dir: AnyPath,
    export_dir: AnyPath | None = None,
    *,
    format: Format = "saved_model",
    quantization: Quantization = "float32",
    decode_hparams: str = "",
) -> Path:
    """Does what `t2t-exporter` does, and returns the new version's folder."""
    model = local_path(run_dir)
    folder = default_export_dir(model, format) if export_dir is None else output_path(export_dir)
    return export(*find_weights(model), folder, format, quantization, decode_hparams)


def _plain(value: Any) -> Any:
    """NumPy's numbers and rows, as Python's."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _text(line: object) -> str:
    """As the line reader would give it."""
    if not isinstance(line, str):
        raise UserError(f"expected a string, not {line!r:.80}.")
    try:
        line.encode()
    except UnicodeEncodeError:
        raise UserError(f"{line!r:.80} is not Unicode text: it has a lone surrogate.") from None
    return unicodedata.normalize("NFC", line)


def _pair(pair: object) -> tuple[str, str]:
    match _plain(pair):
        case (source, target):
            return _text(source), _text(target)
    raise UserError(f"score takes a list of (source, target) pairs, but one is {pair!r:.80}.")
