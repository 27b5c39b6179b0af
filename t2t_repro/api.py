"""What `t2t_repro` offers to Python programs. docs/python.md is the promise."""

import dataclasses
import functools
import io
import math
import os
import signal
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from t2t_repro import registry
from t2t_repro.analysis import attention
from t2t_repro.analysis.attention_pictures import Picture
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import LIST, local_path
from t2t_repro.config import MAX_SCORED_LENGTH, DecodeHParams
from t2t_repro.convert.exporter import Format, export
from t2t_repro.convert.importer import ImportOptions, save_as_run
from t2t_repro.convert.locating import (
    ModelOptions,
    checked,
    default_export_dir,
    directed,
    find_weights,
)
from t2t_repro.convert.problems import DataOptions, generate
from t2t_repro.data.readers import labels
from t2t_repro.data.sources import Sources
from t2t_repro.documents.document import DocumentReader, TranslatedDocument
from t2t_repro.documents.files import declaring_utf_8, read_document
from t2t_repro.documents.formats import Format as DocumentFormat, module_of
from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.memory import files as memories
from t2t_repro.documents.memory.lookup import Memory
from t2t_repro.documents.translating import DocumentJob
from t2t_repro.inference.defaults import search_of
from t2t_repro.inference.engines import EngineName, EngineOptions, Precision
from t2t_repro.inference.engines.ctranslate2_model import Quantization
from t2t_repro.inference.evaluation import all_scores
from t2t_repro.inference.requests import Result
from t2t_repro.inference.test_sets import count_trained_on, for_test_sets, read_test_sets
from t2t_repro.inference.translator import Translator
from t2t_repro.inference.warnings import Warnings
from t2t_repro.metrics import significance
from t2t_repro.run.checkpoints import Choice
from t2t_repro.run.directory import Run
from t2t_repro.run.exports import Export
from t2t_repro.run.locating import with_weights
from t2t_repro.run.outputs import output_path
from t2t_repro.text.files import files_under
from t2t_repro.text.vocabulary import EOS_ID, pad, sources_of
from t2t_repro.training.setup.options import RecipeOptions, TrainingOptions

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer

AnyPath = str | os.PathLike[str]

Terms = AnyPath | Mapping[str, str]
Memories = AnyPath | Sequence[AnyPath] | None
LINES_AT_ONCE = 16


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
        engine: EngineOptions,
        tag: str | None = None,
        choice: Path | Choice | None = None,
        languages: str | None = None,
    ) -> None:
        found = [find_weights(own, choice) for own in (path if isinstance(path, list) else [path])]
        members = checked([(directed(run, tag, _flag(languages)), own) for run, own in found], True)
        self._offering = found[0][0].tagged(tag)
        engine.check()
        # For TensorFlow, that would change the threads of the caller's whole process.
        in_bulk = engine.name == "ctranslate2" or isinstance(self._offering, Export)
        self._translator = Translator.open(members, engine, in_bulk)
        self._run, self._checkpoint = members[0]
        self._runs = [run for run, _ in members]
        self._last_memory: tuple[object, Memory] | None = None

    def translate(
        self,
        lines: Iterable[str],
        *,
        languages: str | None = None,
        beam_size: int | None = None,
        alpha: float | None = None,
        extra_length: int | None = None,
        constrained: bool | None = None,
        memory: Memories = None,
        **search: Any,
    ) -> list[str]:
        """One translation for each line, as `t2t-decoder` gives. None takes the run's setting."""
        search |= {"beam_size": beam_size, "alpha": alpha, "extra_length": extra_length}
        run = self._directed(languages)
        settings = _search(run, search | {"constrained": constrained}, repairing=True)
        if memory and settings.samples:
            raise UserError("a memory is for one best translation, not for samples.")
        found = self._results(run, lines, settings, self._memory(run, memory))
        return [results[0].text for results in found]

    def n_best(
        self, lines: Iterable[str], *, languages: str | None = None, **search: Any
    ) -> list[list[Hypothesis]]:
        """For each line, `beam_size` hypotheses, best first, or as many samples."""
        settings = _search(run := self._directed(languages), search, return_beams=True)
        return [
            [
                Hypothesis(r.text, r.score, [p for p, _ in r.subwords], [v for _, v in r.subwords])
                for r in results
            ]
            for results in self._results(run, lines, settings)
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
        flags = {"test_files": [test_files], "languages": _flag(languages), "encoding": encoding}
        run = for_test_sets(self._offering, sources := Sources.from_keywords(flags), None)
        run = self._directed(None) if run is self._offering else run
        [pairs], direction = read_test_sets(run, sources).values(), run.pairs()[0]
        settings = _search(run, search)
        scores, _ = all_scores(self._translator, pairs, settings, direction[1], None, direction)
        return scores | {"trained_on": count_trained_on(self._runs, pairs)}

    def translate_document(
        self,
        text: str | bytes,
        *,
        format: DocumentFormat = "text",
        glossary: Terms | Sequence[Terms] | None = None,
        languages: str | None = None,
        memory: Memories = None,
    ) -> TranslatedDocument:
        """Does what `t2t-translate` does. A glossary is a path, a dict, or a list of those."""
        file = None
        if isinstance(text, bytes):
            text = (file := read_document(io.BytesIO(text), format, "the file", None)).text
        elif hasattr(module_of(format), "unpacked"):
            raise UserError(f"give a {format} file as its bytes.")
        _text(text)
        reader, run = self._reader, self._directed(languages)
        named = labels.named(run.settings.languages)
        terms = Glossary()
        given: Any = glossary if isinstance(glossary, list | tuple) else [glossary or {}]
        for own in given:
            if isinstance(own, str | os.PathLike):
                terms.read(local_path(own), named, None)
            else:
                terms.add((_text(a), _text(b)) for a, b in dict(own).items())
        document = reader.read(declaring_utf_8(text, format), format, "the text", named, terms)
        found, search = self._memory(run, memory), search_of(run, {}, repairing=True)
        job = DocumentJob(self._translator, search, (lambda _: found) if found else None)
        result = document.translated(job.translate(document.sentences))
        if not file:
            return result
        text = "" if file.package else result.text
        return TranslatedDocument(text, result.doubts, file.encoded(result.text))

    def score(
        self, pairs: Iterable[tuple[str, str]], *, languages: str | None = None
    ) -> list[float]:
        """Each target's mean cross-entropy, in nats a piece: lower is likelier.

        A pair with a side of over 2,048 pieces gets NaN.
        """
        scores = self._translator.score(map(_pair, pairs), self._directed(languages).pairs()[0])
        return [score.cross_entropy / score.tokens if score else math.nan for score in scores]

    def transformer(self) -> "Transformer":
        """A new Keras model, read again from the same checkpoint."""
        if len(self._runs) > 1:
            raise UserError("an ensemble is not one Transformer. Load a member by itself.")
        hparams = with_weights(self._run).settings.hparams
        return self._translator.task.load_model(hparams, self._checkpoint)

    def encode(self, text: str, *, target: bool = False) -> list[int]:
        """The ids that the model reads for a source, or writes for a `target`."""
        task, text = registry.task_of(self._directed(None)), _text(text)
        if task.continues:
            return task.vocabulary.encode([text])[0]
        if not target:
            return list(sources_of(task.vocabulary, [task.source(text)])[0])
        [ids] = task.vocabulary.target.encode([task.target(text)])
        return [*task.vocabulary.prompt("")[0].forced, *ids, EOS_ID]

    def decode(self, ids: Iterable[int], *, source: bool = False) -> str:
        """The text of a target's ids, or a `source`'s, without padding or the end of sentence."""
        vocabulary = self._translator.vocabulary
        side, numbers = vocabulary.source if source else vocabulary.target, [*map(int, ids)]
        if outside := [number for number in numbers if not 0 <= number < len(side)]:
            raise UserError(f"{outside[0]} is not among the vocabulary's {len(side):,} ids.")
        return side.decode([number for number in numbers if number > EOS_ID])

    def encoder_states(self, lines: Iterable[str]) -> list[np.ndarray]:
        """For each line the encoder's output, [tokens, hidden], with a row for each of its ids."""
        if self._run.settings.hparams.decoder_only:
            raise UserError("a language model has no encoder. See transformer().hidden_states.")
        sources, states = [self.encode(line) for line in _lines(lines)], list[np.ndarray]()
        if (longest := max(map(len, sources), default=0)) > MAX_SCORED_LENGTH:
            raise UserError(f"a line has {longest:,} tokens. The limit is {MAX_SCORED_LENGTH:,}.")
        for start in range(0, len(sources), LINES_AT_ONCE):
            batch = sources[start : start + LINES_AT_ONCE]
            memory = np.asarray(self._transformer.encode(pad(batch))[0])
            states += (rows[: len(ids)] for rows, ids in zip(memory, batch, strict=True))
        return states

    def attention(self, text: str, target: str | None = None, **choice: Any) -> Picture:
        """What `t2t-attention` draws. `choice` takes its `kind`, `layer`, `heads` and `word`."""
        run = self._directed(None)
        shown, task = (
            attention.Choice.checked(run.settings.hparams, **choice),
            registry.task_of(run),
        )
        texts = _text(text), target and _text(target)
        sentence = attention.of_sentence(self._transformer, task, run.search(), *texts)
        return Picture(**vars(sentence), choice=shown, model=self._checkpoint.describe())

    @functools.cached_property
    def _transformer(self) -> "Transformer":
        return self.transformer()

    @functools.cached_property
    def _reader(self) -> DocumentReader:
        return DocumentReader(self._run)

    def _directed(self, languages: str | None) -> Run:
        run = directed(self._offering, None, _flag(languages)) if languages else self._run
        return run.with_one_direction()

    def _results(
        self, run: Run, lines: Iterable[str], search: DecodeHParams, memory: Memory | None = None
    ) -> Iterator[list[Result]]:
        warnings = Warnings(run, self._translator.task)
        asked = warnings.requests(_lines(lines), search)
        if memory:
            return warnings.of_results(memory.translate(self._translator, asked))
        return warnings.of_results(self._translator.translate(asked, search.return_beams))

    def _memory(self, run: Run, given: Memories) -> Memory | None:
        """It stays open for the next call, unless its files change."""
        if not given:
            return None
        paths = given if isinstance(given, list | tuple) else [given]
        uses = memories.uses_of([str(local_path(path)) for path in paths])  # type: ignore[arg-type]
        files = [file for use in uses for path in use for file in files_under(path)]
        key = run.pairs()[0], [(f.resolve(), f.stat().st_mtime_ns, f.stat().st_size) for f in files]
        if not (last := self._last_memory) or last[0] != key:
            last = self._last_memory = key, memories.memory_of_run(uses, run)
        return last[1]


def load(
    run_dir: AnyPath | Sequence[AnyPath],
    *,
    engine: EngineName | None = None,
    quantization: Precision = "float32",
    shortlist: bool = False,
    tag: str | None = None,
    checkpoint: AnyPath | None = None,
    languages: str | None = None,
) -> TrainedModel:
    """The model that `t2t-decoder` would use, of a run or a checkpoint. A list is an ensemble."""
    paths: Any = run_dir if isinstance(run_dir, list | tuple) else [run_dir]
    how = {"engine": engine, "quantization": quantization, "shortlist": shortlist}
    options = EngineOptions.from_keywords(how)
    return TrainedModel(list(map(local_path, paths)), options, tag, _choice(checkpoint), languages)


def generate_data(problem: str, **flags: Any) -> Path:
    """Does what `t2t-datagen` does with those flags, and returns the data's folder."""
    return generate(DataOptions.from_keywords(_plain({"problem": problem, **flags}))).path


def dataset(problem: str | None = None, **flags: Any) -> Any:
    """One epoch of the (inputs, targets) that `train` would learn from, as a tf.data.Dataset."""
    from t2t_repro.training import trainer

    return trainer.batches(TrainingOptions.from_keywords(_plain({"problem": problem, **flags})))


def train(*, callbacks: Sequence[Any] = (), **flags: Any) -> Path:
    """Does what `t2t-trainer` does with those flags, and returns the run directory.

    Ctrl-C and SIGTERM save, and then have their usual effect on the program.
    """
    from t2t_repro.training import trainer

    is_list = isinstance(callbacks, list | tuple)
    if not is_list or not all(hasattr(own, "on_epoch_end") for own in callbacks):
        raise UserError(f"callbacks must be a list of Keras callbacks, not {callbacks!r:.80}.")
    result = trainer.train(TrainingOptions.from_keywords(_plain(flags)), None, callbacks)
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


def import_model(model: AnyPath | None = None, **flags: Any) -> Path:
    """Does what `t2t-import` does with those flags, and returns the run directory."""
    return ImportOptions.from_keywords({"model": model, **flags}).write_run()


def save(transformer: "Transformer", output_dir: AnyPath, *, like: AnyPath) -> Path:
    """A new run of a Keras model, with the vocabulary and the languages of the run `like`."""
    run, _ = find_weights(local_path(like))
    return save_as_run(transformer, with_weights(run), output_path(output_dir)).path


def export_model(
    run_dir: AnyPath,
    export_dir: AnyPath | None = None,
    *,
    format: Format = "saved_model",
    quantization: Quantization = "float32",
    shortlist: bool = False,
    decode_hparams: str = "",
    tag: str | None = None,
    checkpoint: AnyPath | None = None,
    inference_only: bool = False,
    languages: str | None = None,
) -> Path:
    """Does what `t2t-exporter` does, and returns the new version's folder."""
    model = local_path(run_dir)
    folder = default_export_dir(model, format) if export_dir is None else output_path(export_dir)
    run, weights = find_weights(model, _choice(checkpoint))
    how = format, quantization, decode_hparams, inference_only, shortlist
    return export(directed(run, tag, _flag(languages)), weights, folder, *how)


def _search(run: Run, given: dict[str, Any], repairing: bool = False, **own: Any) -> DecodeHParams:
    if given.keys() & {"return_beams", "write_beam_scores"}:
        raise UserError("for several translations and their scores, call n_best.")
    changes = {name: value for name, value in _plain(given).items() if value is not None}
    return search_of(run, changes | own, repairing)


def _flag(languages: object) -> str | None:
    """Two names may also be given apart."""
    if isinstance(languages, list | tuple):
        return ",".join(map(_text, languages))
    return None if languages is None else _text(languages)


def _choice(checkpoint: AnyPath | None) -> Path | Choice | None:
    return ModelOptions.from_keywords({"checkpoint_path": checkpoint}).checkpoint_path


def _plain(value: Any) -> Any:
    """NumPy's numbers and rows, as Python's."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _lines(lines: Iterable[str]) -> Iterator[str]:
    if isinstance(lines, str):
        raise UserError("this takes a list of strings, not one string.")
    return map(_text, lines)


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
