"""Which model a request means, by its languages and its name, or by the language of its text."""

import functools
from collections.abc import Sequence

from t2t_repro.base.errors import UserError
from t2t_repro.server.languages import Detector, closeness, code_of, name_of
from t2t_repro.server.models import Model

MAX_LISTED = 20  # directions, in a message
SURE = 0.5  # the probability above which a text is taken to be in the target's language already


class Catalogue:
    """The models by their languages. Of several for a pair, the first is the default."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models: dict[tuple[str, str], list[Model]] = {}
        for model in models:
            self.models.setdefault((model.source, model.target), []).append(model)
        self.languages = list(dict.fromkeys(code for pair in self.models for code in pair))
        self.targets: dict[str, list[str]] = {code: [] for code in self.languages}
        for source, target in self.models:
            self.targets[source].append(target)
        self._detector = Detector()
        self._sources_of = functools.lru_cache(maxsize=1024)(self._find_sources)

    def described(self) -> str:
        if len(self.models) > MAX_LISTED:
            return f"{len(self.models):,} directions among {len(self.languages)} languages"
        return ", ".join(
            f"{model.source} to {model.target}{f' (through {model.pivot})' * bool(model.pivot)}"
            for model, *_ in self.models.values()
        )

    def detect(self, text: str) -> list[tuple[str, float]]:
        """The languages that are served, or one that clearly is not, with their shares of 100."""
        ranked, other = self._detector.ranked(text, self.languages)
        return [(other, 100)] if other else _as_shares(ranked)

    def detect_source(
        self, text: str, target: str, is_bilingual: bool = False
    ) -> tuple[str, float]:
        """The likeliest of the languages that can be translated to the target, or the target.

        A catalogue `is_bilingual`, so its language says little.
        """
        code = self._served(target)
        if not (sources := self._sources_of(code)):
            raise self._unserved(self.detect(text)[0][0], code)
        targets = [own for own in self.languages if closeness(own, code) and own not in sources]
        ranked, other = self._detector.ranked(text, sources + targets * (not is_bilingual))
        if other and not is_bilingual:
            raise UserError(
                f"the text seems to be in {name_of(other)} ({other}), and {other} to {code} is not "
                f"supported. There is {self.described()}."
            )
        both = zip(ranked, _as_shares(ranked), strict=True)
        return next(share for (own, chance), share in both if own in sources or chance > SURE)

    def model(self, source: str, target: str, name: str | None = None) -> Model | None:
        """None if there is nothing to translate, the two being one language."""
        first, second = self._served(source), self._served(target)
        if not (models := self._closest(first, second)) and not closeness(first, second):
            raise self._unserved(first, second)
        if not (named := [model for model in models if name in (None, model.name)]) and models:
            known = ", ".join(model.name for model in models if model.name) or "only a pivot"
            raise UserError(
                f"model: {name!r:.80} is not one for {first} to {second}. There is {known}."
            )
        return named[0] if named else None

    def _find_sources(self, target: str) -> list[str]:
        return [own for own in self.languages if self._closest(own, target)]

    def _closest(self, source: str, target: str) -> list[Model]:
        sources = (code for code in self.targets if closeness(code, source))
        pairs = [(s, t) for s in sources for t in self.targets[s] if closeness(t, target)]
        fits = {p: closeness(p[0], source) * closeness(p[1], target) for p in pairs}
        return self.models[max(fits, key=fits.__getitem__)] if fits else []

    def _served(self, name: str) -> str:
        code = code_of(name)
        near = [served for served in self.languages if closeness(code, served)]
        if code not in near and len(scripts := [c for c in near if len(c) == len(code) + 5]) > 1:
            raise UserError(f"for {name!r:.40} there are {' and '.join(scripts)}. Give one.")
        if near:
            return code
        raise UserError(f"{name!r:.40} is not supported. There are {', '.join(self.languages)}.")

    def _unserved(self, source: str, target: str) -> UserError:
        return UserError(f"{source} to {target} is not supported. There is {self.described()}.")


def _as_shares(ranked: list[tuple[str, float]]) -> list[tuple[str, float]]:
    total = sum(probability for _, probability in ranked) or 1
    return [(code, round(100 * probability / total, 1)) for code, probability in ranked]
