"""What `t2t_repro` offers to Python programs. docs/python.md is the promise."""

import dataclasses
import math
import os
import signal
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.base.options import LIST, local_path
from t2t_repro.config import DecodeHParams
from t2t_repro.data.sources import Sources
from t2t_repro.decoding.evaluation import all_scores
from t2t_repro.decoding.paragraphs import Paragraphs
from t2t_repro.decoding.translator import Request, requests
from t2t_repro.documents.formats import Format as DocumentFormat
from t2t_repro.export.ctranslate2.spec import Quantization
from t2t_repro.export.exporter import Format, export
from t2t_repro.loading.engines import EngineName, check_devices, load_translator
from t2t_repro.loading.ensembles import checked
from t2t_repro.loading.importing import ImportOptions
from t2t_repro.loading.models import ModelOptions, default_export_dir, find_weights
from t2t_repro.loading.outputs import output_path
from t2t_repro.loading.problems import DataOptions, generate
from t2t_repro.metrics import significance
from t2t_repro.run.checkpoints import Choice
from t2t_repro.training.options import RecipeOptions, TrainingOptions
from t2t_repro.training.saving import save_as_run

if TYPE_CHECKING:
    from t2t_repro.documents.document import TranslatedDocument
    from t2t_repro.loading.documents import DocumentReader
    from t2t_repro.model.transformer import Transformer

AnyPath = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Hypothesis:
    text: str
    score: float
    pieces: list[str]
    log_probs: list[float]


class TrainedModel:
    """What `load` returns."""

    def __init__(
        self,
        path: Path | list[Path],
        engine: EngineName,
        quantization: Quantization,
        tag: str | None = None,
        choice: Path | Choice | None = None,
    ) -> None:
        found = [find_weights(own, choice) for own in (path if isinstance(path, list) else [path])]
        (run, checkpoint), *others = checked([(run.tagged(tag), own) for run, own in found])
        check_devices(engine)
        # For TensorFlow, that would change the threads of the caller's whole process.
        in_bulk = engine == "ctranslate2"
        self._translator = load_translator(run, checkpoint, engine, quantization, in_bulk, others)
        self._paragraphs = Paragraphs(run, self._translator.task)
        self._hparams, self._checkpoint = run.settings.hparams, None if others else checkpoint
        self._members = [run, *(other for other, _ in others)]
        self._run, self._readers = run, dict[str | None, "DocumentReader"]()

    def translate(
        self,
        lines: Iterable[str],
        *,
        beam_size: int | None = None,
        alpha: float | None = None,
        extra_length: int | None = None,
        constrained: bool | None = None,
        **search: Any,
    ) -> list[str]:
        """One translation for each line, as `t2t-decoder` gives. None takes the run's setting."""
        search |= {"beam_size": beam_size, "alpha": alpha, "extra_length": extra_length}
        asked = self._requests(lines, self._search(search | {"constrained": constrained}))
        return [beams[0].text for beams in self._translator.translate(asked)]

    def n_best(self, lines: Iterable[str], **search: Any) -> list[list[Hypothesis]]:
        """For each line, `beam_size` hypotheses, best first, or as many samples."""
        asked = self._requests(lines, self._search(search).updated({"return_beams": True}))
        return [
            [
                Hypothesis(r.text, r.score, [p for p, _ in r.pieces], [v for _, v in r.pieces])
                for r in results
            ]
            for results in self._translator.translate(asked, with_pieces=True)
        ]

    def evaluate(
        self,
        test_files: AnyPath,
        *,
        languages: str | None = None,
        encoding: str | None = None,
        **search: Any,
    ) -> dict[str, Any]:
        """The scores of one test set, under the keys of `t2t-eval --json`."""
        from t2t_repro.loading.test_sets import count_trained_on, read_test_sets

        flags = {"test_files": [test_files], "languages": languages, "encoding": encoding}
        [pairs] = read_test_sets(self._run, Sources.from_keywords(flags)).values()
        language = self._run.settings.languages[1]
        scores = all_scores(self._translator, pairs, self._search(search), language)
        return scores | {"trained_on": count_trained_on(self._members, pairs)}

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
        if not self._checkpoint:
            raise UserError("an ensemble is not one Transformer. Load a member by itself.")
        return self._translator.task.load_model(self._hparams, self._checkpoint)

    def _search(self, given: dict[str, Any]) -> DecodeHParams:
        if given.keys() & {"return_beams", "write_beam_scores"}:
            raise UserError("for several translations and their scores, call n_best.")
        changes = {name: value for name, value in _plain(given).items() if value is not None}
        return self._hparams.decoding().updated(changes)

    def _requests(self, lines: Iterable[str], search: DecodeHParams) -> Iterator[Request]:
        if isinstance(lines, str):
            raise UserError("translate takes a list of strings, not one string.")
        return self._paragraphs.watch(requests(map(_text, lines), search))


def load(
    run_dir: AnyPath | Sequence[AnyPath],
    *,
    engine: EngineName = "tensorflow",
    quantization: Quantization = "float32",
    tag: str | None = None,
    checkpoint: AnyPath | None = None,
) -> TrainedModel:
    """The model that `t2t-decoder` would use, of a run or a checkpoint. A list is an ensemble."""
    paths: Any = run_dir if isinstance(run_dir, list | tuple) else [run_dir]
    return TrainedModel(
        list(map(local_path, paths)), engine, quantization, tag, _choice(checkpoint)
    )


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


def compare_sets(
    sets: Sequence[str], *, seeds: Sequence[int] = (1,), **flags: Any
) -> list[dict[str, Any]]:
    """Does what `t2t-ablate --sets` does with those flags, and returns the rows of its CSV."""
    from t2t_repro.analysis.comparison import Comparison

    RecipeOptions.from_keywords({k: v for k, v in _plain(flags).items() if k != "output_dir"})
    for seed in (seeds := list(dict.fromkeys(map(_plain, seeds)))):
        TrainingOptions.from_keywords({"random_seed": seed})
    comparison = Comparison(TrainingOptions.from_keywords(_plain(flags)), LIST.accept(sets))
    if stopped_by := comparison.run(seeds):
        signal.raise_signal(stopped_by)
    return comparison.table().records


def paired_bootstrap(
    translations: Iterable[str],
    baseline: Iterable[str],
    *references: Iterable[str],
    language: str = "de",
) -> dict[str, float]:
    """What `t2t-bleu --baseline --json` adds, for lists of strings."""
    ours, theirs, *wanted = (
        [*map(_text, texts)] for texts in (translations, baseline, *references)
    )
    return significance.paired_bootstrap(ours, theirs, wanted, language)


def import_model(model: AnyPath, **flags: Any) -> Path:
    """Does what `t2t-import` does with those flags, and returns the run directory."""
    return ImportOptions.from_keywords({"model": model, **flags}).write_run()


def save(transformer: "Transformer", output_dir: AnyPath, *, like: AnyPath) -> Path:
    """A new run of a Keras model, with the vocabulary and the languages of the run `like`."""
    run, _ = find_weights(local_path(like))
    return save_as_run(transformer, run, output_path(output_dir)).path


def export_model(
    run_dir: AnyPath,
    export_dir: AnyPath | None = None,
    *,
    format: Format = "saved_model",
    quantization: Quantization = "float32",
    decode_hparams: str = "",
    tag: str | None = None,
    checkpoint: AnyPath | None = None,
    inference_only: bool = False,
) -> Path:
    """Does what `t2t-exporter` does, and returns the new version's folder."""
    model = local_path(run_dir)
    folder = default_export_dir(model, format) if export_dir is None else output_path(export_dir)
    run, weights = find_weights(model, _choice(checkpoint))
    how = format, quantization, decode_hparams, inference_only
    return export(run.tagged(tag), weights, folder, *how)


def _choice(checkpoint: AnyPath | None) -> Path | Choice | None:
    return ModelOptions.from_keywords({"checkpoint_path": checkpoint}).checkpoint_path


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
