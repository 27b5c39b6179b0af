"""Languages as the protocol spells them, and telling which one a text is in."""

import re
from collections.abc import Collection

from babel import Locale, UnknownLocaleError
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from t2t_repro.text.languages import language_code

ALIASES = {"zh": "zh-Hans", "zh-CN": "zh-Hans", "zt": "zh-Hant", "zh-TW": "zh-Hant", "pb": "pt-BR"}
CHARACTERS_JUDGED = 2000


def code_of(name: str) -> str:
    """`pt-BR` for `pb` and `por_br`."""
    first, *rest = re.split("[-_]", name.strip())
    rest = [part.title() if len(part) == 4 else part.upper() for part in rest]
    code = "-".join([language_code(first), *rest])
    return ALIASES.get(code, code)


def matching(name: str, codes: Collection[str]) -> str | None:
    """`en` serves for `en-GB`, and `pt-BR` for `pt`, but `zh-Hans` does not for `zh-Hant`."""
    code = code_of(name)
    near = (other for other in codes if _base(code) == other or code == _base(other))
    return code if code in codes else next(near, None)


def name_of(code: str) -> str:
    try:
        return Locale.parse(code, sep="-").english_name or code
    except (UnknownLocaleError, ValueError):
        return Locale("en").languages.get(code, code)


class Detector:
    def __init__(self) -> None:
        self._identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

    def ranked(self, text: str, codes: Collection[str]) -> list[tuple[str, float]]:
        """Those languages, the likeliest first, with their shares of 100. An unknown one has 0."""
        known = dict(self._identifier.rank(text[:CHARACTERS_JUDGED]))
        likelihoods = {code: known.get(_base(code), 0.0) for code in codes}
        total = sum(likelihoods.values()) or 1
        shares = [(code, round(100 * value / total, 1)) for code, value in likelihoods.items()]
        return sorted(shares, key=lambda share: -share[1])


def _base(code: str) -> str:
    return code.partition("-")[0]
