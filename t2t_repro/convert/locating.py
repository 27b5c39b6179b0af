"""Finding the models that flags name. Another toolkit's is converted here, into a run of ours."""

import dataclasses
from pathlib import Path
from typing import ClassVar

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, PATHS, TEXT, Options, flag, local_path
from t2t_repro.config import DecodeHParams
from t2t_repro.convert.tensor2tensor import folders, runs
from t2t_repro.data.sources import Sources, listed
from t2t_repro.inference.defaults import search_of
from t2t_repro.run import averaging, locating
from t2t_repro.run.checkpoints import CHOICES, Checkpoint, Choice
from t2t_repro.run.directory import BUILT_IN_MODEL, Members, Run
from t2t_repro.run.locating import is_file
from t2t_repro.text.languages import differing_languages, is_code

FOR_ANOTHER_TOOLKIT = ("data_dir", "hparams", "t2t_usr_dir")
EXPORTS = Path("t2t_export")
CHECKPOINT = PATH._replace(
    metavar="WHICH",
    expected="best, last, average or a file's path",
    accept=lambda value: value if value in CHOICES else local_path(value),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """The flags of every command that uses a trained model."""

    output_dir: Path | None = flag(PATH, "the run (default: the only one in t2t_train/)")
    problem: str | None = flag(TEXT, "choose the run in t2t_train/ by its problem")
    hparams_set: str | None = flag(TEXT, "choose the run in t2t_train/ by its hparams set")
    model: str = flag(TEXT, "not needed: a run knows its model", "")
    checkpoint_path: Path | Choice | None = flag(
        CHECKPOINT, "best, last, average or a file (default: a final average, or else the best)"
    )
    decode_hparams: str = flag(TEXT, "changes to the run's search, as beam_size=1,repair=false", "")
    tag: str | None = flag(TEXT, "one of the run's --corpus_tags, to translate with")
    languages: str | None = flag(TEXT, "source and target, as en,de, if the model has a choice")
    data_dir: Path | None = flag(PATH, "for a tensor2tensor model: its vocabulary and dev shards")
    hparams: str = flag(TEXT, "for a tensor2tensor model: what it was trained with", "")
    t2t_usr_dir: Path | None = flag(PATH, "the package that has your model, or its original set")

    idle_flags: ClassVar[tuple[str, ...]] = FOR_ANOTHER_TOOLKIT  # with a run of ours

    @property
    def path(self) -> Path | None:
        return self.checkpoint_path if isinstance(self.checkpoint_path, Path) else self.output_dir

    @property
    def choice(self) -> Choice | None:
        return None if isinstance(self.checkpoint_path, Path) else self.checkpoint_path

    def find(self) -> tuple[Run, Checkpoint]:
        """The run, and the checkpoint of it to use. It may still offer several directions."""
        if self.path and is_foreign(self.path):
            run, checkpoint = _converted(self.path, self._hints(), self.choice)
        else:
            choice = self.output_dir, self.checkpoint_path, self.problem, self.hparams_set
            run, checkpoint = locating.find(*choice)
            self._take_flags_for(run)
        return self.directed(run), checkpoint

    def directed(self, run: Run) -> Run:
        return directed(run, self.tag, self.languages)

    def search(self, run: Run, repairing: bool = False) -> DecodeHParams:
        changes = DecodeHParams().parsed(self.decode_hparams)
        is_constrained = registry.task_class(run).writes_trees or run.settings.labels
        if "constrained" in changes and not is_constrained:
            console.warn(f"constrained has no effect on {run.settings.task}.")
        if "allow_unk" in changes and run.settings.vocabulary_kind == "subwords":
            raise UserError("a .subwords vocabulary has no unknown piece. Leave out allow_unk.")
        search = search_of(run, changes, repairing)
        is_idle = search.samples and search.beam_size > 1 and not search.return_beams
        if is_idle and "beam_size" in changes:
            console.warn("beam_size has no effect on sampling. With return_beams, it is the count.")
        return search

    def write_average(self, destination: Path, count: int | None) -> None:
        """A new run, whose one checkpoint is the average of this one's last."""
        assert self.path
        if is_foreign(self.path):
            runs.write_averaged_run(self.path, self._hints(), destination, count)
        else:
            self._take_flags_for(run := Run.open(self.path))
            registry.task_of(run)  # or the copy would hide the damage
            averaging.write_averaged_run(run, destination, count)

    def _hints(self) -> runs.Hints:
        if self.model.lower() not in ("", BUILT_IN_MODEL):
            raise UserError(
                f"--model={self.model:.60} is not implemented. Only the Transformer is."
            )
        load_user_directory(self.t2t_usr_dir)
        return runs.Hints(self.data_dir, self.problem, self.hparams_set, self.hparams)

    def _take_flags_for(self, run: Run) -> None:
        if self.model.lower() not in ("", run.settings.model):
            raise UserError(f"--model={self.model:.60}: {run.path} holds a {run.settings.model}.")
        names = list(self.idle_flags)
        if run.settings.model != BUILT_IN_MODEL:
            names.remove("t2t_usr_dir")
            load_user_directory(self.t2t_usr_dir)
        if idle := [f"--{name}" for name in names if getattr(self, name)]:
            console.warn(f"{', '.join(idle)} had no effect: a run has all that it needs.")


def directed(run: Run, tag: str | None, languages: str | None) -> Run:
    """As --tag and --languages ask."""
    run = run.tagged(tag)
    if not (asked := Sources(languages=languages).language_pair()):
        return run
    if not all(map(is_code, asked)):
        raise UserError(f"--languages takes two codes, as en,de, not {languages!r:.80}.")
    if (chosen := run.directed(asked)).settings.tag != run.settings.tag and tag is not None:
        raise UserError(f"--tag={tag} is for {' to '.join(run.settings.languages)}. Leave it out.")
    return chosen


def is_foreign(path: Path | None) -> bool:
    """Whether it is another toolkit's model. No converter is asked about one of ours."""
    if path is None or Run.exists(path) or (path.suffix == ".npz" and not path.is_dir()):
        return False
    return folders.is_model(path)


def find_weights(path: Path, checkpoint: Path | Choice | None = None) -> tuple[Run, Checkpoint]:
    """From a run's folder, one of its checkpoints, or a foreign model that describes itself."""
    if not is_foreign(path):
        return locating.find_weights(path, checkpoint)
    if isinstance(checkpoint, Path):
        return find_weights(checkpoint)
    return _converted(path, runs.Hints(), checkpoint)


def find_parent(path: Path, child: ModelOptions) -> tuple[Run, Checkpoint]:
    """The model to fine-tune. The new run's set describes it only if it has no record."""
    if not is_foreign(path):
        run, checkpoint = locating.find_weights(path, child.choice)
        return locating.with_weights(run), checkpoint
    hints = runs.Hints(child.data_dir, child.problem)
    if child.hparams_set and not (folders.folder_of(path) / "hparams.json").exists():
        hints = runs.Hints(child.data_dir, child.problem, child.hparams_set, child.hparams)
    return _converted(path, hints, child.choice, for_training=not child.hparams_set)


def _converted(
    path: Path, hints: runs.Hints, choice: Choice | None, for_training: bool = False
) -> tuple[Run, Checkpoint]:
    if choice not in (None, "last"):
        raise UserError(
            f"{path} is tensor2tensor's, and has no {choice} checkpoint. Choose last, or one "
            "model.ckpt-N. t2t-avg-all makes an average."
        )
    return runs.converted(path, hints, for_training)


def refuse_writing(folder: Path, advice: str) -> None:
    if is_foreign(folder):
        raise UserError(f"{folder} is tensor2tensor's, and is never written to. {advice}")


def default_export_dir(model: Path | None, format: str) -> Path | None:
    """For a foreign model, neither in its own folder nor in the cache. None for one of ours."""
    if not model or not is_foreign(model):
        return None
    return outside(
        model, EXPORTS / folders.folder_of(model).resolve().name / format, "--export_dir"
    )


def outside(model: Path, default: Path, flag: str) -> Path:
    """A command's default output, unless that is in a foreign model's folder."""
    folder = folders.folder_of(model).resolve()
    if is_foreign(model) and default.resolve().is_relative_to(folder):
        raise UserError(f"nothing is written into {folder} unless you say so. Give {flag}.")
    return default


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnsembleOptions(ModelOptions):
    ensemble: list[str] | None = flag(PATHS, "runs or checkpoints, with commas, to use together")

    def members(self) -> Members:
        """The first gives the search's settings. It is --output_dir's model, if that is given."""
        if not self.ensemble:
            return checked([self.find()])
        load_user_directory(self.t2t_usr_dir)
        paths = [path for use in self.ensemble for path in listed(use, "ensemble")]
        found = (self._alone(path).find() for path in paths)
        members = [(self.directed(run), checkpoint) for run, checkpoint in found]
        if self.path:
            first = self.find()
            members = [first, *(m for m in members if not m[1].path.samefile(first[1].path))]
        return checked(members)

    def _alone(self, path: Path) -> ModelOptions:
        place: dict[str, object] = {"output_dir": path, "checkpoint_path": self.choice}
        if is_file(path):
            place = {"checkpoint_path": path}
        names = ["tag", *[*FOR_ANOTHER_TOOLKIT, "problem", "hparams_set"] * is_foreign(path)]
        return ModelOptions.from_keywords(place | {name: getattr(self, name) for name in names})


def checked(members: Members, offering_all: bool = False) -> Members:
    if not members:
        raise UserError("an ensemble needs at least one run.")
    first = members[0][0]
    for run, _ in members:
        if not offering_all:
            run.with_one_direction()
        if run.settings.vocabulary_sha256 != first.settings.vocabulary_sha256:
            raise UserError(
                f"{run.path} has another vocabulary than {first.path}, so they cannot be an "
                f"ensemble. Train it with --vocabulary_from={first.path}."
            )
        if differing_languages(*(pair := [r.settings.languages for r in (run, first)])):
            theirs, ours = map(" to ".join, pair)
            raise UserError(f"{run.path} translates {theirs}, but {first.path} {ours}.")
        if run.settings.tags.keys() != first.settings.tags.keys():
            raise UserError(f"{run.path} was trained with other tags than {first.path}.")
        if (run.settings.task, run.settings.labels) != (first.settings.task, first.settings.labels):
            raise UserError(f"{run.path} has another task, or other labels, than {first.path}.")
    return list(members)


def load_user_directory(directory: Path | None) -> None:
    """It may be written for us or for tensor2tensor."""
    if directory:
        from t2t_repro.convert.tensor2tensor.user_folders import original_names

        with original_names():
            registry.load_user_directory(directory)
