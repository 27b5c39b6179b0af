"""Any text data set of TensorFlow Datasets. The features that are named decide the task."""

import functools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import exclusive
from t2t_repro.data import tfds
from t2t_repro.data.mixing import Share
from t2t_repro.data.problem import SPLITS, Problem, Split, Text2TextProblem
from t2t_repro.data.readers.corpus import Corpus, Entry, Languages
from t2t_repro.data.sources import Sources
from t2t_repro.text.languages import are_languages
from t2t_repro.text.pairs import as_target

from .language_model import LanguageModel
from .parallel_text import ParallelText, Part


@registry.register_problem
class Tfds(Problem):
    """A data set of TensorFlow Datasets: --tfds_name, and its features as --languages."""

    source_flags: tuple[str, ...] = ("tfds_name", "languages")

    @classmethod
    def for_sources(cls, sources: Sources) -> type[Problem]:
        if len(names := _features(sources)) == 1:
            return _RunningText
        return _Translations if names and are_languages(names) else _Texts

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        if not self.sources.tfds_name:
            raise UserError("tfds needs --tfds_name, as glue/sst2.")
        self._folders = data_dir / tfds.FOLDER, tmp_dir
        return json.dumps([self.sources.given(), self.reverse])

    def has_the_same_files(self, earlier: str, now: str) -> bool:
        return False

    @functools.cached_property
    def _builder(self) -> Any:
        name, (root, tmp_dir) = self.sources.tfds_name or "", self._folders
        builder, wanted = tfds.builder_of(name, root), _features(self.sources)
        features = tfds.text_features(builder.info.features)
        if len(wanted) not in (1, 2) or not features.keys() >= {*wanted}:
            raise UserError(
                f"{name} has the features {', '.join(features):.400}. Name the source and the "
                "target with --languages, or only one for a language model."
            )
        if not builder.is_prepared():
            console.note(f"TensorFlow Datasets is preparing {name} in {root}.")
            root.mkdir(parents=True, exist_ok=True)
            try:
                with exclusive(root / ".lock", "Waiting for another process.", wait=True):
                    tfds.prepare(builder := tfds.builder_of(name, root), root, tmp_dir)
            except Exception as error:  # each data set has its own code, and its own errors
                raise UserError(f"{name} could not be prepared: {error!s:.700}") from None
        if "train" not in builder.info.splits:
            raise UserError(f"{name} has no train split, only {', '.join(builder.info.splits)}.")
        return builder

    def _rows(self, split: Split) -> Iterator[list[list[str]]]:
        return tfds.rows(self._builder, split, _features(self.sources))

    @functools.cached_property
    def _splits(self) -> list[Split]:
        """Many a test set's targets are kept secret."""
        return [s for s in SPLITS if any(any(row[-1]) for row in self._rows(s))]


class _Translations(Tfds, ParallelText):
    source_flags = (*Tfds.source_flags, "max_words", "max_length_ratio")

    @functools.cached_property
    def languages(self) -> Languages:  # type: ignore[override]
        return self.sources.language_pair() or Problem.languages

    def corpus_tags(self) -> dict[str, list[str]]:
        return {}

    @functools.cached_property
    def _parts(self) -> dict[Split, list[Part]]:
        def entries(split: Split) -> Iterator[Entry]:
            for number, (source, targets) in enumerate(self._rows(split), start=1):
                yield Entry(number, " ".join(source), as_target(targets) if targets else None)

        def part(split: Split) -> Part:
            name, layout = f"{self.sources.tfds_name}, {split}", " and ".join(self.languages)
            read = functools.partial(entries, split)
            return Part(Corpus(name, layout, self.languages, read), Share())

        return {split: [part(split)] * (split in self._splits) for split in SPLITS}


class _Texts(Text2TextProblem, _Translations):
    pass


class _RunningText(Tfds, LanguageModel):
    def _corpora(self, split: Split) -> list[Iterable[str]]:
        lines = (line for [texts] in self._rows(split) for line in "\n".join(texts).split("\n"))
        return [lines] if split in self._splits else []


def _features(sources: Sources) -> list[str]:
    return [name.strip() for name in sources.languages.split(",")] if sources.languages else []
