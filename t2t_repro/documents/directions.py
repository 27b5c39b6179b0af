"""The directions that a command translates in. Each run loads once, and only if it is needed."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.convert.locating import ModelOptions, checked
from t2t_repro.data.readers import labels
from t2t_repro.data.sources import Sources
from t2t_repro.documents.document import NO_TERMS, Document, DocumentReader
from t2t_repro.documents.files import DocumentFile
from t2t_repro.documents.journal import Journal
from t2t_repro.documents.memory.lookup import Memory
from t2t_repro.documents.restoring import Translation
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.documents.translating import DocumentJob
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.pivot import Leg, Pivot, Step, routes
from t2t_repro.inference.translator import Translator
from t2t_repro.run.directory import Members
from t2t_repro.text.languages import fitting, language_tag


class Direction:
    """Of one run, or of the two of a pivot."""

    def __init__(
        self,
        members: Members,
        translators: Sequence[Callable[[], Translator]],
        options: ModelOptions,
        engine: EngineOptions,
    ) -> None:
        self._members, self._translators, self._engine = members, translators, engine
        runs = [run for run, _ in members]
        self._reader, self.glossary = DocumentReader(runs[0]), NO_TERMS
        self.pair = runs[0].settings.languages[0], runs[-1].settings.languages[1]
        self._searches = [options.search(run, repairing=True) for run in runs]
        engine.check(self._searches[0])

    def read(self, file: DocumentFile, name: str) -> Document:
        return self._reader.read(
            file.text, file.format, name, labels.named(self.pair), self.glossary
        )

    def translate(
        self, sentences: Sequence[Sentence], memory: Memory | None, journal: Journal | None
    ) -> list[Translation]:
        job = DocumentJob(
            self._translator, self._searches[-1], (lambda _: memory) if memory else None
        )
        with console.counting("Translating", len(sentences), "sentence") as progress:
            return job.translate(sentences, progress, journal)

    def journal(self, output: Path) -> Journal:
        return Journal(output, self._identity)

    @functools.cached_property
    def _identity(self) -> object:
        models = [(run.settings, checkpoint.digest()) for run, checkpoint in self._members]
        return models, dataclasses.replace(self._engine, engine=self._engine.name), self._searches

    @functools.cached_property
    def _translator(self) -> Translator | Pivot:
        steps = zip(self._translators, self._searches, self._members, strict=True)
        legs = [Leg(opened(), search, run.pairs()[0]) for opened, search, (run, _) in steps]
        if self.glossary and not legs[-1].translator.can_constrain:
            console.note(
                "CTranslate2's search cannot be constrained. A term that is in none of its "
                "hypotheses is pasted over the words that translate it, and named."
            )
        return Pivot(*legs) if legs[1:] else legs[0].translator


def asked_in(languages: str | None) -> list[str | None]:
    """`en,de,fr` asks for `en,de` and `en,fr`."""
    source, *targets = (own.strip() for own in (languages or "").split(","))
    asked = [f"{source},{own}" for own in dict.fromkeys(targets)] if targets[1:] else [languages]
    for own in asked:
        Sources(languages=own)
    return list(asked)


def find_directions(
    options: ModelOptions, paths: Sequence[Path | None], engine: EngineOptions
) -> list[Direction]:
    """One for each target in `options.languages`."""
    plain = dataclasses.replace(options, languages=None, tag=None)
    found = [dataclasses.replace(plain, output_dir=path).find() for path in paths]
    ways: list[list[tuple[int, Members]]] = []
    for asked in asked_in(options.languages):
        if len(found) == 1:
            run = dataclasses.replace(options, languages=asked).directed(found[0][0])
            ways.append([(0, checked([(run, found[0][1])]))])
        else:
            steps = _route(found, asked)
            ways.append([(at, [(found[at][0].directed(own), found[at][1])]) for at, own in steps])

    @functools.cache
    def opened(number: int) -> Translator:
        uses = [members for way in ways for at, members in way if at == number]
        return Translator.open([found[number]] if uses[1:] else uses[0], engine, in_bulk=True)

    return [
        Direction(
            [member for _, members in way for member in members],
            [functools.partial(opened, at) for at, _ in way],
            options,
            engine,
        )
        for way in ways
    ]


def _route(found: Members, languages: str | None) -> list[Step]:
    """The run for the languages, or the two of a pivot."""
    known = routes([[*filter(labels.named, run.pairs())] for run, _ in found], language_tag)
    if asked := Sources(languages=languages).language_pair():
        sides = zip(asked, zip(*known, strict=True), strict=False)
        both = itertools.product(*(fitting(name, {*side}) for name, side in sides))
        choices = [pair for pair in both if pair in known]
    else:
        choices = [pair for pair, steps in known.items() if steps[1:]]
    if len(choices) != 1:
        pairs = ", ".join(map(" to ".join, choices or known)) or "no languages that they name"
        raise UserError(f"the runs translate {pairs:.300}. Choose one pair with --languages.")
    if len(steps := known[choices[0]]) > 1:
        via = language_tag(steps[0][1][1])
        console.note("Pivoting: {} to {}, through {}.".format(*choices[0], via))
    return steps
