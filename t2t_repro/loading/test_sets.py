"""A test set from the user's files, in any format that training reads."""

import dataclasses
from pathlib import Path

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.formats import open_corpora
from t2t_repro.data.readers.held_out import read_held_out
from t2t_repro.data.sources import Sources
from t2t_repro.loading.documents import own_languages
from t2t_repro.run.directory import Run
from t2t_repro.text.pairs import Pair


def read_test_sets(run: Run, sources: Sources) -> dict[str, list[Pair]]:
    """By each use of --test_files, in the run's direction."""
    read = _translations if run.settings.task == "translation" else _trees
    uses = sources.test_files or []
    return {use: read(run, dataclasses.replace(sources, test_files=[use])) for use in uses}


def _translations(run: Run, sources: Sources) -> list[Pair]:
    wanted, pairs = sources.language_pair() or own_languages(run), []
    for corpus in open_corpora(sources.paths("test_files"), sources.encoding, wanted):
        own, lines = read_held_out(corpus, "--test_files")
        console.note("\n".join(lines).strip())
        pairs += own
    return pairs


def _trees(run: Run, sources: Sources) -> list[Pair]:
    both = dataclasses.replace(sources, train_files=sources.test_files)  # which it does not read
    if pairs := list(registry.problem("treebank_parsing", both).pairs(Path(), Path(), "test")):
        return pairs
    raise UserError(f"--test_files: {sources.paths('test_files')[0]} has no trees.")
