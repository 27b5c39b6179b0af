"""Languages as the protocol spells them, and telling which one a text is in."""

import re
from collections.abc import Collection

from babel import Locale, UnknownLocaleError
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from t2t_repro.text.languages import language_tag

ALIASES = {"zh": "zh-Hans", "zh-CN": "zh-Hans", "zt": "zh-Hant", "zh-TW": "zh-Hant", "pb": "pt-BR"}
CHARACTERS_READ, CHARACTERS_JUDGED = 200_000, 2000
MARKUP = re.compile(r"(?is)<(style|script)\b.*?(?:</\1|\Z)|<!--.*?(?:-->|\Z)|<[^<>]*>")


def code_of(name: str) -> str:
    """`pt-BR` for `pb` and `por_br`."""
    code = language_tag(name)
    return ALIASES.get(code, code)


def closeness(one: str, other: str) -> int:
    """`en` serves for `en-GB`, and `pt-BR` for `pt`, but `zh-Hans` does not for `zh-Hant`."""
    return 2 if one == other else int(one == _base(other) or other == _base(one))


def name_of(code: str) -> str:
    try:
        return Locale.parse(code, sep="-").english_name or code
    except (UnknownLocaleError, ValueError):
        return Locale("en").languages.get(code, code)


class Detector:
    def __init__(self) -> None:
        self._identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

    def ranked(self, text: str, codes: Collection[str]) -> list[tuple[str, float]]:
        """Those languages, the likeliest first, each with its probability among all languages."""
        prose = MARKUP.sub(" ", text[:CHARACTERS_READ])
        known = dict(self._identifier.rank(" ".join(prose.split())[:CHARACTERS_JUDGED]))
        return sorted(((code, known.get(_base(code), 0.0)) for code in codes), key=lambda x: -x[1])


def _base(code: str) -> str:
    return code.partition("-")[0]
