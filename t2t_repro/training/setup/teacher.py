"""From --teacher to a model that translates a student's training sources."""

import contextlib
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from t2t_repro.base.errors import UserError
from t2t_repro.convert.locating import find_weights
from t2t_repro.data.distillation import Teacher
from t2t_repro.data.problem import Problem, direction_of
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.requests import requests
from t2t_repro.inference.translator import Translator
from t2t_repro.run.checkpoints import Checkpoint, Choice
from t2t_repro.run.directory import Run
from t2t_repro.text.languages import are_languages, differing_languages


def find_teacher(path: Path, choice: Choice | None, problem: Problem, known: str | None) -> Teacher:
    """A run that has begun gives the fingerprint that it has `known`. Its teacher may be gone."""

    @functools.cache
    def found() -> tuple[Run, Checkpoint]:
        run, checkpoint = find_weights(path, choice)
        _check(run := _for_languages(run, direction_of(problem)), problem)
        for candidate in itertools.chain([checkpoint], _all_checkpoints(run)):
            if known in (None, _fingerprint(run, candidate)):
                return run, candidate
        raise UserError(
            f"--teacher: {path} has changed since this run began, and its translations are "
            "not in --data_dir. Point that at the run's original data."
        )

    def load() -> Callable[[list[str]], list[str]]:
        translator = Translator.open([found()], EngineOptions())
        search = found()[0].settings.hparams.decoding()
        return lambda lines: [
            beams[0].text for beams in translator.translate(requests(lines, search))
        ]

    return Teacher(known or _fingerprint(*found()), load)


def _all_checkpoints(run: Run) -> Iterator[Checkpoint]:
    """The one that a student began with may no longer be the one that would be chosen."""
    checkpoints = run.checkpoints
    for kind in ("average", "best", "weights"):
        for step in checkpoints.steps(kind):
            with contextlib.suppress(UserError, OSError):
                yield checkpoints.open(checkpoints.path(kind, step))


def _for_languages(run: Run, languages: list[str]) -> Run:
    """With its usual tag if that fits, and else with one that does."""
    if run.settings.multilingual:
        return run.directed(languages) if are_languages(languages) else run.with_one_direction()
    choices = [run, *map(run.tagged, run.settings.tags)]
    return next(
        (r for r in choices if not differing_languages(r.settings.languages, languages)), run
    )


def _check(run: Run, problem: Problem) -> None:
    if not {run.settings.task, problem.task} <= {"translation", "text2text"}:
        raise UserError("--teacher is for translation and text2text, as teacher and as problem.")
    theirs, ours = run.settings.languages, direction_of(problem)
    if differing_languages(theirs, ours):
        raise UserError(
            f"--teacher: {run.path} translates {theirs[0]} to {theirs[1]}, and the student is to "
            f"translate {ours[0]} to {ours[1]}."
        )
    if unknown := [tag for tag in problem.corpus_tags() if tag and tag not in run.settings.tags]:
        raise UserError(f"--teacher: {run.path} was not trained with the tag {unknown[0]}.")


def _fingerprint(run: Run, checkpoint: Checkpoint) -> str:
    """It leaves out settings at their defaults, so that a release with more of them agrees."""
    hparams = run.settings.hparams
    search = hparams.decoding()
    changed = {name: getattr(search, name) for name in search.differences(type(search)())}
    ingredients = [checkpoint.digest(), run.settings.vocabulary_sha256, run.settings.tag]
    if getattr(run.untagged_vocabulary(), "is_open", False):
        ingredients += run.settings.languages
    return hashlib.sha256(
        json.dumps([*ingredients, hparams.max_length, changed]).encode()
    ).hexdigest()
