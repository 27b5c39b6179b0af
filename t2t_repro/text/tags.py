"""A tag is one piece before a source, which tells a model what kind of text to write."""

import re
from collections.abc import Iterable, Sequence

from t2t_repro.base.errors import UserError
from t2t_repro.text.vocabulary import Vocabulary

TAG = re.compile(r"<[\w.:-]{1,40}>|>>[\w.:-]{1,40}<<")


def spelt(name: str) -> str:
    """A bare word gets brackets, so that no ordinary text is taken for it. Blank is no tag."""
    name = name.strip()
    tag = name if name.startswith(("<", ">")) or not name else f"<{name}>"
    if tag and not TAG.fullmatch(tag):
        raise UserError(f"a tag is one short word, as fr or <2fr>, not {name!r:.60}.")
    return tag


def ids_of(tags: Iterable[str], vocabulary: Vocabulary) -> dict[str, int]:
    found = {tag: vocabulary.encode([tag])[0] for tag in tags if tag}
    if lacking := [tag for tag, ids in found.items() if len(ids) != 1]:
        raise UserError(
            f"the vocabulary was learned without the tag {lacking[0]}, which must be one piece. "
            "Leave out the tag, or learn a new vocabulary."
        )
    return {tag: ids[0] for tag, ids in found.items()}


class TaggedVocabulary:
    """A source that does not begin with one of the `tags` gets the `usual` one, if there is any."""

    splits_at_spaces = False

    def __init__(self, plain: Vocabulary, tags: Iterable[str], usual: str) -> None:
        self.kind, self.symbols, self._plain = plain.kind, plain.symbols, plain
        self.source, self.target = plain.source, plain.target
        self.tags = ids_of(tags, plain)
        self.prefix: Sequence[int] = [self.tags[usual]] if usual else []

    def __len__(self) -> int:
        return len(self._plain)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self._plain.encode(texts)
        return list(map(self._tagged, encoded))

    def decode(self, ids: Sequence[int]) -> str:
        return self._plain.decode(ids)

    def pieces(self) -> list[str]:
        return self._plain.pieces()

    def to_bytes(self) -> bytes:
        return self._plain.to_bytes()

    def _tagged(self, ids: list[int]) -> list[int]:
        """A tag alone is a blank line."""
        if ids and ids[0] in self.tags.values():
            return ids if ids[1:] else []
        return ids and [*self.prefix, *ids]


def tags_of(vocabulary: Vocabulary) -> dict[str, int]:
    return vocabulary.tags if isinstance(vocabulary, TaggedVocabulary) else {}


def split_tag(tags: Iterable[str], source: str) -> tuple[str, str]:
    """The tag that a source begins with, if any, and the rest."""
    for tag in tags:
        if source.lstrip().startswith(tag):
            return tag, source.lstrip().removeprefix(tag).lstrip()
    return "", source
