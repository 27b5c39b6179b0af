"""The runs that are served: checked, loaded and warmed up."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from t2t_repro.analysis import attention
from t2t_repro.analysis.attention import Choice
from t2t_repro.analysis.attention_pictures import page_of
from t2t_repro.base.errors import UserError
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.data.readers.formats import open_corpora
from t2t_repro.documents.document import Document, DocumentReader
from t2t_repro.documents.formats import Format
from t2t_repro.documents.glossary import Glossary, read_glossary
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.documents.translating import DocumentJob
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.translator import Translator
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import Run
from t2t_repro.server.languages import code_of
from t2t_repro.tasks.translation import Task

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer

QUEUES = 2  # for short requests, and for documents


@dataclasses.dataclass(eq=False)
class Model:
    source: str
    target: str
    read: Callable[[str, Format, str], Document]
    job: DocumentJob
    threads: int  # that can use it at once, from each queue
    attention_pages: Callable[[Sequence[Sentence]], list[str]]


def load_models(
    choices: Sequence[ModelOptions], engine: EngineOptions, languages: list[str], terms: list[Path]
) -> list[Model]:
    """Every mistake is refused before the first model loads."""
    found = [(choice, *choice.find()) for choice in choices]
    each = [(own, weights, choice) for choice, run, weights in found for own in _by_pair(run)]
    runs = [run for run, _, _ in each]
    readers = _readers(runs, languages)
    pairs = _pairs(runs, readers)
    searches = [
        choice.search(run, repairing=True, languages=reader.languages)
        for (run, _, choice), reader in zip(each, readers, strict=True)
    ]
    glossaries, models = _glossaries(terms, [r.languages for r in readers if r.languages]), []
    engine.check()
    for at, ((run, checkpoint, _), reader) in enumerate(zip(each, readers, strict=True)):
        translator = Translator.open([(run, checkpoint)], engine, in_bulk=True, callers=QUEUES)
        job = DocumentJob(
            translator, searches[at], glossaries.get(at, Glossary()), reader.languages
        )
        job.warm_up()
        reader.read("Warm. Up.", "text", "")
        pages = AttentionPages(run, checkpoint, translator.task, job)
        models.append(Model(*pairs[at], reader.read, job, translator.parallel_batches, pages))
    return models


def _by_pair(run: Run) -> list[Run]:
    """A run with tags for other languages serves those too."""
    runs = {tuple(run.settings.languages): run}
    for tag, languages in run.settings.tags.items():
        runs.setdefault(tuple(languages), run.tagged(tag))
    return list(runs.values())


def _readers(runs: Sequence[Run], languages: list[str]) -> list[DocumentReader]:
    """`languages` are for every run, or for those that do not name their own."""
    unnamed = [
        run
        for run in runs
        if run.settings.task == "translation" and not labels.named(run.settings.languages)
    ]
    if len(languages) not in (len(runs), len(unnamed)):
        lacking = ", ".join(str(run.path) for run in unnamed) or "none"
        raise UserError(
            "give --languages, as en,de, once for each run that does not name its languages, "
            f"in the same order. Those are: {lacking}."
        )
    given = iter(languages)
    takes_one = [len(languages) == len(runs) or run in unnamed for run in runs]
    return [
        DocumentReader(r, next(given) if t else None) for r, t in zip(runs, takes_one, strict=True)
    ]


def _pairs(runs: Sequence[Run], readers: list[DocumentReader]) -> list[Languages]:
    pairs: dict[Languages, Run] = {}
    for run, reader in zip(runs, readers, strict=True):
        source, target = map(code_of, reader.languages or ())
        if other := pairs.get((source, target)):
            both = f"{other.path} and {run.path} both translate {source} to {target}"
            raise UserError(f"{both}. Give one run for each pair.")
        pairs[source, target] = run
    return list(pairs)


def _glossaries(paths: list[Path], pairs: list[Languages]) -> dict[int, Glossary]:
    """By the model's place. Among several, a table is for those whose languages it names."""
    glossaries = {}
    for path in paths:
        fitting = [at for at, pair in enumerate(pairs) if len(pairs) == 1 or _names(path, pair)]
        if not fitting:
            read_glossary(path, None, None)  # for its own error, if it has one
            raise UserError(f"{path} names no model's languages. Give it headings such as en,de.")
        for at in fitting:
            if at in glossaries:
                raise UserError(
                    f"{path} is a second glossary for {','.join(pairs[at])}. Join them."
                )
            glossaries[at] = read_glossary(path, pairs[at], None)
    return glossaries


def _names(path: Path, pair: Languages) -> bool:
    try:
        return all(corpus.languages for corpus in open_corpora([path], None, pair))
    except UserError:
        return False


@dataclasses.dataclass(eq=False)
class AttentionPages:
    """What t2t-attention draws, for each sentence and the translation that was served."""

    run: Run
    checkpoint: Checkpoint
    task: Task
    job: DocumentJob

    def __call__(self, sentences: Sequence[Sentence]) -> list[str]:
        task, settings = self.task, self.run.settings
        choice = Choice.checked(settings.hparams, "encoder-decoder", None, [], None)
        pages = []
        for _, _, source, target in self.job.translate(sentences):
            inputs = attention.sentence_ids(source, task.vocabulary, "the sentence")
            outputs = attention.sentence_ids(target, task.vocabulary.target, "its translation")
            kinds = attention.observe(self._model, task, inputs, outputs)
            about = self.checkpoint.describe()
            pages.append(page_of(attention.Sentence(source, target, kinds), choice, about))
        return pages

    @functools.cached_property
    def _model(self) -> "Transformer":
        """An engine does not show its heads, so for this alone a Keras model is loaded."""
        return self.task.load_model(self.run.settings.hparams, self.checkpoint)
