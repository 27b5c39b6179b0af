"""A run's search, and whether it repairs by default."""

from typing import Any, cast

from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.run.directory import Run
from t2t_repro.text.languages import are_languages, english_name, language_code
from t2t_repro.text.mapped import MappedVocabulary, target_tags


def search_of(run: Run, changes: dict[str, Any], repairing: bool = False) -> DecodeHParams:
    """The run's search with the user's changes. Only a `repairing` caller repairs by default."""
    search = run.search().updated(changes)
    if "repair" not in changes:
        search.repair = repairing and search.gives_one_best and translates(run)
    elif search.repair and not search.gives_one_best:
        raise UserError(
            "repair=true is for one best translation. N-best lists, scores and samples are always "
            "the model's own."
        )
    elif search.repair and not registry.task_class(run).checks:
        raise UserError(f"repair=true is for translation, and not for {run.settings.task}.")
    return search


def translates(run: Run) -> bool:
    """Whether it is between two real languages, unlike a summariser or a spelling corrector."""
    settings = run.settings
    if settings.multilingual:
        return True
    for source, target in [settings.languages, *settings.tags.values()]:
        if not are_languages([source, target]) or language_code(source) == language_code(target):
            return False
    return settings.task == "translation" and not _has_own_prefix(run)


def _has_own_prefix(run: Run) -> bool:
    """One that is neither a tag for the target's language, nor T5's prompt for the pair."""
    if (settings := run.settings).vocabulary_kind != MappedVocabulary.kind:
        return False
    vocabulary = cast(MappedVocabulary, run.vocabulary())
    own = [piece for piece in vocabulary.own_pieces(settings.languages) if not target_tags([piece])]
    prefix = vocabulary.source.decode(vocabulary.source.numbered(own))
    usual = "translate {} to {}:".format(*map(english_name, settings.languages))
    return prefix not in ("", usual, *map(str.strip, settings.prompts.values()))
