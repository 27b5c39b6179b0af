"""Finding an ensemble's members, and refusing those that cannot work together."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATHS, flag
from t2t_repro.data.sources import listed
from t2t_repro.loading.models import FOR_ANOTHER_TOOLKIT, ModelOptions, is_foreign
from t2t_repro.loading.problems import load_user_directory
from t2t_repro.run.checkpoint import Checkpoint
from t2t_repro.run.directory import Run
from t2t_repro.run.locating import is_file
from t2t_repro.text.languages import differing_languages

Member = tuple[Run, Checkpoint]


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnsembleOptions(ModelOptions):
    ensemble: list[str] | None = flag(PATHS, "runs or checkpoints, with commas, to use together")

    def members(self) -> list[Member]:
        """The first gives the search's settings. It is --output_dir's model, if that is given."""
        if not self.ensemble:
            return [self.find()]
        load_user_directory(self.t2t_usr_dir)
        paths = [path for use in self.ensemble for path in listed(use, "ensemble")]
        members = [self._alone(path).find() for path in paths]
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


def checked(members: Sequence[Member]) -> list[Member]:
    if not members:
        raise UserError("an ensemble needs at least one run.")
    first = members[0][0]
    for run, _ in members:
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
    return list(members)
