"""Opening corpora with tags, which may each be in other languages."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from t2t_repro.base.errors import UserError
from t2t_repro.data.mixing import usual_tag
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Corpus, Languages
from t2t_repro.data.readers.formats import open_corpora


def language_of(tag: str) -> str | None:
    return labels.understand(tag.strip("<>2")).language


def named_by(tag: str, wanted: Languages | None, reverse: bool) -> Languages | None:
    """The sides of a corpus whose target is the language that the tag names, as `<2fr>` does."""
    if not (wanted and (named := language_of(tag))):
        return None
    source, target = wanted[:: -1 if reverse else 1]
    source = target if named == labels.understand(source).language else source
    return (named, source) if reverse else (source, named)


def open_for_training(
    use: list[Path], tag: str, wanted: Languages | None, reverse: bool, encoding: str | None
) -> list[Corpus]:
    for choice in [*filter(None, [named_by(tag, wanted, reverse)]), wanted, None] if tag else []:
        with contextlib.suppress(UserError):
            corpora = list(open_corpora(use, encoding, choice))
            if all(corpus.languages for corpus in corpora):
                return corpora
    return list(open_corpora(use, encoding, wanted))


def open_held_out(
    use: list[Path], preferred: str, tags: dict[str, Languages | None], encoding: str | None
) -> tuple[list[Corpus], str]:
    """With the `preferred` tag, the usual one or another: the first whose languages it has."""
    errors = []
    for tag in dict.fromkeys([preferred, usual_tag(tags), *tags]):
        try:
            return list(open_corpora(use, encoding, tags[tag])), tag
        except UserError as error:
            errors.append(error)
    raise errors[0]


def preferred_tags(tags: Sequence[str], count: int) -> Sequence[str]:
    """For so many held-out sets. They follow the corpora only if each of those has a tag."""
    return tags if count == len(tags) and all(tags) else [usual_tag(tags)] * count
