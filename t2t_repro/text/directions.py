"""The directions that a published model knows, and how it is asked for each."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

from t2t_repro.base.errors import UserError
from t2t_repro.text.languages import fitting, language_code

MAX_LISTED = 60


@dataclasses.dataclass(frozen=True)
class Directions:
    """Languages have the model's own names. A value is a tag, a prompt, or blank for neither."""

    prompts: dict[str, str] = dataclasses.field(default_factory=dict)  # T5's, by pair, as "en,de"
    sources: dict[str, str] = dataclasses.field(default_factory=dict)  # none, if it does not say
    targets: dict[str, str] = dataclasses.field(default_factory=dict)
    forced: bool = False  # a target's tag begins the translation, and not the source

    def pairs(self) -> Iterator[tuple[str, str]]:
        for source, _, target in (pair.partition(",") for pair in self.prompts):
            yield source, target
        yield from ((s, t) for s in self.sources for t in self.targets if s != t)

    def chosen(self, asked: Sequence[str], model: str) -> list[str]:
        """The model's names for what a user has typed. `model` is for messages."""
        if not self.prompts:
            source = _among(model, "read", asked[0], self.sources)
            if (target := _among(model, "write", asked[1], self.targets)) == source:
                raise UserError(f"--languages: both are {source}. Give two, as en,de.")
            return [source, target]
        for source, target in self.pairs():
            if fitting(asked[0], [source]) and fitting(asked[1], [target]):
                return [source, target]
        raise UserError(f"{model} lists no task from {asked[0]} to {asked[1]}. {self.advice()}")

    def words(self, languages: Sequence[str]) -> tuple[list[str], list[str]]:
        """What goes before the source, and what the translation begins with."""
        before = [self.prompts.get(",".join(languages)), self.sources.get(languages[0])]
        target = [tag] if (tag := self.targets.get(languages[1])) else []
        return [*filter(None, before), *target * (not self.forced)], target * self.forced

    def advice(self) -> str:
        if self.prompts:
            return f"Give {' or '.join(f'--languages={pair}' for pair in self.prompts):.300}."
        return f"It writes {_listed(self.targets)}. Choose, as --languages=en,de."


def _among(model: str, verb: str, name: str, known: dict[str, str]) -> str:
    found = fitting(name, known)
    if not any(known.values()):  # the model is not told, so a script makes no difference
        found = (found or fitting(language_code(name), known))[:1] if known else [name]
    if len(found) > 1:
        raise UserError(f"--languages: for {name}, {model} has {_listed(found)}. Give one of them.")
    if not found:
        raise UserError(
            f"--languages: {model} does not {verb} {name:.40}. It {verb}s {_listed(known)}."
        )
    return found[0]


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:MAX_LISTED]) + ", …" * (len(names) > MAX_LISTED)
