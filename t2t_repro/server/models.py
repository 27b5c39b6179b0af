"""The runs that are served: checked, loaded and warmed up."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from t2t_repro.base.errors import UserError
from t2t_repro.convert.locating import ModelOptions, directed
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.document import NO_TERMS, DocumentReader
from t2t_repro.documents.glossary import read_glossaries
from t2t_repro.documents.memory.files import Use, by_direction, open_memory
from t2t_repro.documents.memory.lookup import Memory
from t2t_repro.documents.memory.writable import Suggestions, WritableMemory
from t2t_repro.documents.translating import DocumentJob
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.pivot import Leg, Pivot, Step, routes
from t2t_repro.inference.translator import Translator
from t2t_repro.run.directory import Run
from t2t_repro.run.exports import Export
from t2t_repro.server.attention_pages import AttentionPages
from t2t_repro.server.languages import code_of
from t2t_repro.server.reading import Reader, Wording

MAX_SHORTLISTS = 8  # of one run: all are made before the port opens
QUEUES = 2  # for short requests, and for documents


@dataclasses.dataclass(eq=False)
class Model:
    source: str
    target: str
    reader: Reader
    job: DocumentJob
    threads: int  # that can use it at once, from each queue
    attention_page: Callable[[Wording, str], str] | None = None
    name: str = ""  # by which a request chooses it
    pivot: str | None = None  # the language that it goes through


def load_models(
    choices: Sequence[ModelOptions],
    engine: EngineOptions,
    languages: list[str],
    terms: list[Path],
    memory: Sequence[Use] = (),
    writable: WritableMemory | None = None,
) -> list[Model]:
    """Every mistake is refused before the first model loads."""
    found = [choice.find() for choice in choices]
    runs, offers = _offers([run for run, _ in found], languages)
    reads = [DocumentReader(run).read for run in runs]
    names = _names_of([own.output_dir or run.path for own, run in zip(choices, runs, strict=True)])
    usual, code = routes(offers, code_of), functools.cache(code_of)
    direct = (((code(s), code(t)), [(at, (s, t))]) for at, own in enumerate(offers) for s, t in own)
    ways = [
        *usual.items(),
        *((pair, steps) for pair, steps in direct if steps[0][0] != usual[pair][0][0]),
    ]
    searches = [own.search(run, repairing=True) for own, run in zip(choices, runs, strict=True)]
    ends = list(dict.fromkeys(_ends(steps) for _, steps in ways))
    glossaries, memory_for = read_glossaries(terms, ends), _memories(memory, writable, ends)
    engine.check()
    if engine.shortlist and (most := max(map(len, offers))) > MAX_SHORTLISTS:
        raise UserError(
            f"--shortlist makes a list for each direction, and a run has {most:,}. "
            f"Give --languages for at most {MAX_SHORTLISTS} of them."
        )
    translators, jobs, pages = [], [], []
    for run, (_, checkpoint), search, pairs in zip(runs, found, searches, offers, strict=True):
        translator = Translator.open([(run, checkpoint)], engine, in_bulk=True, callers=QUEUES)
        job = DocumentJob(translator, search, memory_for)
        for pair in pairs if engine.shortlist else pairs[:1]:
            translator.warm_up(job.search, job.n_best, languages=pair)
        translators.append(translator)
        jobs.append(job)
        pages.append(
            None if isinstance(run, Export) else AttentionPages(run, checkpoint, translator.task)
        )
    reads[0]("Warm. Up.", "text", "", offers[0][0])

    def model(pair: Languages, steps: list[Step]) -> Model:
        first = steps[0][0]
        glossary = glossaries.get(_ends(steps), NO_TERMS)
        reader = Reader(reads[first], _ends(steps), glossary, bool(memory_for))
        threads = translators[first].parallel_batches
        if len(steps) == 1:
            return Model(*pair, reader, jobs[first], threads, pages[first], names[first])
        legs = [Leg(translators[at], searches[at], own) for at, own in steps]
        job = DocumentJob(Pivot(*legs), legs[1].search, memory_for)
        return Model(*pair, reader, job, threads, pivot=code_of(legs[0].languages[1]))

    return [model(pair, steps) for pair, steps in ways]


def _memories(
    uses: Sequence[Use], writable: WritableMemory | None, pairs: list[Languages]
) -> Callable[[Languages | None], Memory | None] | None:
    """What clients suggest comes first."""
    given = {pair: open_memory(own, pair, None) for pair, own in by_direction(uses, pairs).items()}

    def memory_for(pair: Languages | None) -> Memory | None:
        if not pair or not writable:
            return given.get(pair) if pair else None
        layers = given[pair].layers if pair in given else []
        return Memory(pair, [(Suggestions(writable, pair), "person"), *layers])

    return memory_for if given or writable else None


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


def _ends(steps: list[Step]) -> Languages:
    return steps[0][1][0], steps[-1][1][1]


def _names_of(paths: list[Path]) -> list[str]:
    """Each folder's name, with as many of its parents as it takes to tell them apart."""
    whole = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100
    names = []
    for own in whole:
        others = [parts for parts in whole if parts != own]
        size = next(n for n in itertools.count(1) if all(o[-n:] != own[-n:] for o in others))
        names.append("/".join(own[-size:]))
    return names
