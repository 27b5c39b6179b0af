"""The runs that are served: checked, loaded and warmed up."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from t2t_repro.analysis import attention
from t2t_repro.analysis.attention import Choice
from t2t_repro.analysis.attention_pictures import page_of
from t2t_repro.base.errors import UserError
from t2t_repro.convert.locating import ModelOptions, directed
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.data.readers.formats import open_corpora
from t2t_repro.documents.document import NO_TERMS, Document, DocumentReader
from t2t_repro.documents.formats import Format
from t2t_repro.documents.glossary import Glossary, read_glossary
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.documents.translating import DocumentJob
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.pivot import Leg, Pivot, Step, routes
from t2t_repro.inference.translator import Translator
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import Run
from t2t_repro.run.locating import with_weights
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
    pivot: str | None = None  # the language that it goes through


def load_models(
    choices: Sequence[ModelOptions], engine: EngineOptions, languages: list[str], terms: list[Path]
) -> list[Model]:
    """Every mistake is refused before the first model loads."""
    found = [choice.find() for choice in choices]
    runs, offers = _offers([run for run, _ in found], languages)
    readers = list(map(DocumentReader, runs))
    _refuse_rivals(runs, offers)
    ways = routes(offers, code_of)
    ends = {pair: (steps[0][1][0], steps[-1][1][1]) for pair, steps in ways.items()}
    searches = [own.search(run, repairing=True) for own, run in zip(choices, runs, strict=True)]
    glossaries = _glossaries(terms, list(ends.values()))
    engine.check()
    translators, jobs, pages = [], [], []
    for run, (_, checkpoint), search, pairs in zip(runs, found, searches, offers, strict=True):
        translator = Translator.open([(run, checkpoint)], engine, in_bulk=True, callers=QUEUES)
        job = DocumentJob(translator, search)
        translator.warm_up(job.search, job.n_best, languages=pairs[0])
        translators.append(translator)
        jobs.append(job)
        pages.append(AttentionPages(run, checkpoint, translator.task, job))
    readers[0].read("Warm. Up.", "text", "", offers[0][0])

    def model(pair: Languages, steps: list[Step]) -> Model:
        first = steps[0][0]
        glossary = glossaries.get(ends[pair], NO_TERMS)
        read = functools.partial(readers[first].read, languages=ends[pair], glossary=glossary)
        threads = translators[first].parallel_batches
        if len(steps) == 1:
            return Model(*pair, read, jobs[first], threads, pages[first])
        legs = [Leg(translators[at], searches[at], own) for at, own in steps]
        job = DocumentJob(Pivot(*legs), legs[1].search)
        return Model(*pair, read, job, threads, _no_pages, code_of(legs[0].languages[1]))

    return [model(pair, steps) for pair, steps in ways.items()]


def _offers(runs: list[Run], languages: list[str]) -> tuple[list[Run], list[list[Languages]]]:
    """`languages` are for every run, or for those that do not name their own, or all for one."""
    if (
        len(runs) == 1
        and len(languages) > 1
        and (runs[0].settings.multilingual or runs[0].pairs()[1:])
    ):
        return runs, [[directed(runs[0], None, own).pairs()[0] for own in languages]]
    unnamed = [
        run.settings.task == "translation" and not any(map(labels.named, run.pairs()))
        for run in runs
    ]
    if len(languages) not in (len(runs), sum(unnamed)):
        lacking = ", ".join(str(run.path) for run in itertools.compress(runs, unnamed)) or "none"
        raise UserError(
            "give --languages, as en,de, once for each run that does not name its languages, "
            f"in the same order. Those are: {lacking}."
        )
    given = iter(languages)
    asked = [next(given) if own or len(languages) == len(runs) else None for own in unnamed]
    runs = [directed(run, None, own) for run, own in zip(runs, asked, strict=True)]
    return runs, [run.pairs()[: 1 if own else None] for run, own in zip(runs, asked, strict=True)]


def _refuse_rivals(runs: list[Run], offers: list[list[Languages]]) -> None:
    """A multilingual model is no rival: it serves the pairs that no other run has."""
    owners: dict[Languages, Run] = {}
    for run, pairs in zip(runs, offers, strict=True):
        for source, target in [] if run.settings.multilingual else [map(code_of, p) for p in pairs]:
            if (other := owners.setdefault((source, target), run)) is not run:
                both = f"{other.path} and {run.path} both translate {source} to {target}"
                raise UserError(f"{both}. Give one run for each pair.")


def _glossaries(paths: list[Path], pairs: list[Languages]) -> dict[Languages, Glossary]:
    """Among several directions, a table is for those whose languages it names."""
    glossaries: dict[Languages, Glossary] = {}
    for path in paths:
        if not (fitting := pairs if len(pairs) == 1 else _named_in(path, pairs)):
            read_glossary([path], None, None)  # for its own error, if it has one
            raise UserError(f"{path} names no model's languages. Give it headings such as en,de.")
        for pair in fitting:
            glossaries.setdefault(pair, Glossary()).read(path, pair, None)
    return glossaries


def _named_in(path: Path, pairs: list[Languages]) -> list[Languages]:
    """A model may have 40,000 directions, so once one fits, only the languages are tried."""
    likeliest = sorted(pairs, key=lambda pair: "en" not in map(code_of, pair))
    if not (known := next((pair for pair in likeliest if _names(path, pair)), None)):
        return []
    every = {name for pair in pairs for name in pair}
    named = {
        name for name in every if any(_names(path, (own, name)) for own in known if own != name)
    }
    return [pair for pair in pairs if named.issuperset(pair) and _names(path, pair)]


def _no_pages(sentences: Sequence[Sentence]) -> list[str]:
    raise UserError("a translation through a pivot has no one attention to draw.")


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
        task, settings = self.task, with_weights(self.run).settings
        choice = Choice.checked(settings.hparams, "encoder-decoder", None, [], None)
        pages = []
        for sentence, (_, _, source, target) in zip(
            sentences, self.job.translate(sentences), strict=True
        ):
            inputs = attention.source_ids(
                source, task.vocabulary, "the sentence", sentence.languages
            )
            outputs = attention.sentence_ids(target, task.vocabulary.target, "its translation")
            kinds = attention.observe(self._model, task, inputs, outputs)
            about = self.checkpoint.describe()
            pages.append(page_of(attention.Sentence(source, target, kinds), choice, about))
        return pages

    @functools.cached_property
    def _model(self) -> "Transformer":
        """An engine does not show its heads, so for this alone a Keras model is loaded."""
        return self.task.load_model(self.run.settings.hparams, self.checkpoint)
