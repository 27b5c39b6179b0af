"""A run directory: all that decoding and evaluation need. docs/formats.md describes it."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.settings import Bounds, validated
from t2t_repro.base.storage import read_versioned, write_atomically, write_versioned
from t2t_repro.config import DecodeHParams, HParams, Positive
from t2t_repro.run.checkpoints import Checkpoint, Checkpoints, Identity
from t2t_repro.text.directions import Directions
from t2t_repro.text.languages import closeness, is_code, language_tag
from t2t_repro.text.mapped import MappedVocabulary
from t2t_repro.text.pairs import Pair, read_json_pairs, write_json_pairs
from t2t_repro.text.vocabulary import VocabType, Vocabulary
from t2t_repro.text.vocabulary_kinds import TaggedVocabulary, load_vocabulary, spelt

FORMAT_VERSION = 1
SETTINGS = "run.json"
VOCABULARY = "vocabulary.model"
CHECKPOINTS = "checkpoints"
METRICS = "metrics.jsonl"
CURVES = "curves.png"
LOCK = ".trainer.lock"
EXPORT_DESCRIPTION = "export.json"
UNNAMED = "tensor2tensor"  # the problem or set of a converted model that did not record it
BUILT_IN_MODEL = "transformer"
RESTORE = "Restore it from a copy."

Direction = Annotated[list[str], Bounds("a source and a target", min_length=2, max_length=2)]


@dataclasses.dataclass(frozen=True)
class RunSettings:
    task: str
    problem: str  # with `_rev`, if reversed
    languages: Direction
    synthetic: bool
    data_fingerprint: str
    vocab_size: int  # as asked for; the vocabulary may be smaller
    vocabulary_kind: str
    vocabulary_sha256: str
    hparams_set: str
    hparams: HParams
    random_seed: int
    warm_start_from: str | None  # as it was given
    sources: dict[str, Any] = dataclasses.field(default_factory=dict)  # the problem's own flags
    original_hparams: dict[str, Any] | None = None  # if the set is in tensor2tensor's terms
    held_out_pairs: dict[str, int] = dataclasses.field(default_factory=dict)  # by split
    model: str = BUILT_IN_MODEL  # its name in the registry
    origin: dict[str, str] = dataclasses.field(default_factory=dict)  # of published weights
    tags: dict[str, Direction] = dataclasses.field(default_factory=dict)  # each one's languages
    tag: str = ""  # for a source that does not begin with one
    vocabulary_from: str | None = None  # as it was given
    teacher: str | None = None  # the same
    teacher_fingerprint: str | None = None
    cpu_precision: Literal["float32", "bfloat16"] = "float32"  # what precision=auto means on a CPU
    metric: str | None = None  # the key of the score that chooses the best; None for the task's
    eval_beam_size: Positive = 1  # of the evaluations that choose it
    data_dir: str | None = None  # where its data last was
    source_run: str | None = None  # of a copy to hand on: the digest of the run with its text
    prompts: dict[str, str] = dataclasses.field(default_factory=dict)  # a T5's, as for "en,de"
    multilingual: bool = False  # it offers all directions of its vocabulary, and has no usual one
    vocab_type: VocabType = "subword"  # as asked for
    labels: list[str] = dataclasses.field(default_factory=list)  # if the targets are a closed set
    fitted: list[str] = dataclasses.field(default_factory=list)  # hparams that its task changed

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "RunSettings":
        settings = cls(**{**fields, "hparams": HParams.stored(fields["hparams"])})
        for field in dataclasses.fields(cls):
            if field.name != "hparams":
                validated(field.name, getattr(settings, field.name), field.type)
        if settings.tag and settings.tag not in settings.tags:
            raise UserError("tag must be one of the tags.")
        return settings

    def identity(self) -> Identity:
        architecture = {name: getattr(self.hparams, name) for name in self.hparams.architecture()}
        names = {"task": self.task, "model": self.model}
        return names | {"vocabulary_sha256": self.vocabulary_sha256, **architecture}


@dataclasses.dataclass(frozen=True)
class Run:
    path: Path
    settings: RunSettings

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / SETTINGS).is_file()

    @staticmethod
    def names_taken(path: Path) -> list[str]:
        """What a new run in `path` would overwrite, other than its own unfinished beginnings."""
        names = [CHECKPOINTS, METRICS, CURVES]
        if not (path / LOCK).exists():
            names += [VOCABULARY, "dev.jsonl", "test.jsonl"]
        return [name for name in names if (path / name).exists()]

    @classmethod
    def open(cls, path: Path) -> "Run":
        if (path / EXPORT_DESCRIPTION).exists():
            raise UserError(f"{path} is an export, and this needs the run that it came from.")
        if not cls.exists(path):
            cause = f"it has no {SETTINGS}" if path.is_dir() else "there is no such folder"
            raise UserError(
                f"{path} is not a run: {cause}. Give the folder that t2t-trainer wrote to."
            )
        fields = read_versioned(path / SETTINGS, FORMAT_VERSION, RESTORE)
        try:
            settings = RunSettings.from_fields(fields)
        except (KeyError, TypeError, AttributeError, UserError) as error:
            raise UserError(
                f"{path / SETTINGS} is damaged, or from a later release: {error}"
            ) from None
        return cls(path, settings)

    def create(self, vocabulary: Vocabulary, held_out: dict[str, Iterable[Pair]]) -> None:
        """The settings come last: without them the folder is not yet a run."""
        write_atomically(self.path / VOCABULARY, vocabulary.to_bytes())
        counts = {s: write_json_pairs(self.path / f"{s}.jsonl", own) for s, own in held_out.items()}
        Run(self.path, dataclasses.replace(self.settings, held_out_pairs=counts)).save_settings()

    def save_settings(self) -> None:
        write_versioned(self.path / SETTINGS, FORMAT_VERSION, dataclasses.asdict(self.settings))

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.path / CHECKPOINTS, self.settings.identity(), self._was_evaluated)

    def has_begun(self) -> bool:
        """Until it has, nothing binds: its settings may be what stopped it."""
        return self.checkpoints.exist() and not self.checkpoints.has_only_the_parent()

    def describe(self, checkpoint: Checkpoint) -> str:
        """As `step 500 of my_run, its best checkpoint`."""
        role = self.checkpoints.role_of(checkpoint)
        text = f"{checkpoint.describe()} of {self.path}"
        if role and not checkpoint.step and self.settings.warm_start_from:
            return f"{text}, its {role} checkpoint, which has the parent's weights"
        return f"{text}, its {role} checkpoint" if role else text

    def tagged(self, name: str | None) -> "Run":
        """The same run, as it translates with that tag."""
        if name is None:
            return self
        if (tag := spelt(name)) not in self.settings.tags:
            known = ", ".join(filter(None, self.settings.tags)) or "none"
            raise UserError(f"{self.path} was not trained with the tag {tag!r}. It has {known}.")
        languages = self.settings.tags[tag]
        return self._changed(tag=tag, languages=languages)

    def directed(self, asked: Sequence[str]) -> "Run":
        """The same run, as it translates between those languages, however they are spelt.

        A run that does not name its languages takes them as its own.
        """
        settings = self.settings
        if settings.task != "translation":
            raise UserError(f"--languages is for translation. {self.path} is for {settings.task}.")
        if settings.multilingual:
            languages = self.directions().chosen(asked, str(self.path))
            return self._changed(languages=languages, multilingual=False)
        if not any(map(is_code, settings.languages)):
            return self._changed(languages=list(map(language_tag, asked)))
        choices = [self, *map(self.tagged, settings.tags)]
        scores = [closeness(asked, own.settings.languages) for own in choices]
        if not max(scores):
            known = dict.fromkeys(" to ".join(own.settings.languages) for own in choices)
            raise UserError(
                f"--languages={','.join(asked):.80}, but {self.path} translates {', '.join(known)}."
            )
        best, *tied = (own for own, n in zip(choices, scores, strict=True) if n == max(scores))
        if rivals := [own for own in tied if own.settings.languages != best.settings.languages]:
            known = dict.fromkeys(",".join(own.settings.languages) for own in (best, *rivals))
            raise UserError(f"--languages: {self.path} has {' and '.join(known)}. Give one.")
        both = zip(best.settings.languages, asked, strict=True)
        return best._changed(languages=[o if is_code(o) else language_tag(a) for o, a in both])

    def pairs(self) -> list[tuple[str, str]]:
        """The directions that it offers, with its usual one first."""
        if self.settings.multilingual:
            return list(self.directions().pairs())
        named = self.settings.languages, *self.settings.tags.values()
        return list(dict.fromkeys((source, target) for source, target in named))

    def with_one_direction(self) -> "Run":
        if self.settings.multilingual:
            raise UserError(f"{self.path} has several directions. {self.directions().advice()}")
        return self

    def directions(self) -> Directions:
        """Those that an imported model knows, whether or not this run offers them."""
        plain = self.untagged_vocabulary()
        return plain.directions if isinstance(plain, MappedVocabulary) else Directions()

    def _changed(self, **settings: Any) -> "Run":
        return dataclasses.replace(self, settings=dataclasses.replace(self.settings, **settings))

    def vocabulary(self) -> Vocabulary:
        plain, settings = self.untagged_vocabulary(), self.settings
        if isinstance(plain, MappedVocabulary):
            return plain if settings.multilingual else plain.directed(settings.languages)
        return TaggedVocabulary(plain, settings.tags, settings.tag) if settings.tags else plain

    def search(self) -> DecodeHParams:
        return self.settings.hparams.decoding()

    def untagged_vocabulary(self) -> Vocabulary:
        model = (self.path / VOCABULARY).read_bytes()
        if hashlib.sha256(model).hexdigest() != self.settings.vocabulary_sha256:
            raise UserError(
                f"{self.path / VOCABULARY} is not the vocabulary of this run's weights. {RESTORE}"
            )
        kind = self.settings.vocabulary_kind
        try:
            return load_vocabulary(kind, model)
        except (RuntimeError, ValueError, UserError):
            raise UserError(
                f"{self.path / SETTINGS} is damaged, or from a later release: {VOCABULARY} cannot "
                f"be read as the vocabulary_kind {kind!r:.40}."
            ) from None

    def records(self) -> list[dict[str, Any]]:
        """The lines of metrics.jsonl, but for any that a crash cut short."""
        path, records = self.path / METRICS, []
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with contextlib.suppress(ValueError, KeyError, TypeError):
                if (record := json.loads(line))["kind"] and record["step"] >= 0:
                    records.append(record)
        return records

    def held_out(self, split: str) -> list[Pair]:
        """The development or test pairs, in this run's direction."""
        pairs = list(read_json_pairs(path := self.path / f"{split}.jsonl"))
        if (written := self.settings.held_out_pairs.get(split, len(pairs))) != len(pairs):
            raise UserError(
                f"{path} has {counted(len(pairs), 'pair')}, but was written with {written:,}. "
                + RESTORE
            )
        return pairs

    def _was_evaluated(self, step: int) -> bool:
        return any((r["kind"], r["step"]) == ("dev", step) for r in self.records())


Members = Sequence[tuple[Run, Checkpoint]]  # one model, or those of an ensemble
