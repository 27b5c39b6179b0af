"""Languages as the protocol spells them, and telling which one a text is in."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import regex
from babel import Locale, UnknownLocaleError
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from t2t_repro.text.languages import language_tag, scripts_of

ALIASES = {"zh": "zh-Hans", "zh-CN": "zh-Hans", "zt": "zh-Hant", "zh-TW": "zh-Hant", "pb": "pt-BR"}
CHARACTERS_READ, CHARACTERS_JUDGED = 200_000, 2000
MIN_WORDS, UNLIKELY = 3, 3e-3  # in lower case, since names and titles mislead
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
        """Its model is unpacked while the server starts."""
        load = LanguageIdentifier.from_model_file
        self._identifier = ThreadPoolExecutor(1).submit(load, MODEL_FILE, norm_probs=True)

    def ranked(
        self, text: str, codes: Collection[str]
    ) -> tuple[list[tuple[str, float]], str | None]:
        """Those languages, the likeliest first, each with its probability among all languages.

        And another language, if the text is clearly in that.
        """
        prose = " ".join(MARKUP.sub(" ", text[:CHARACTERS_READ]).split())[:CHARACTERS_JUDGED]
        known = dict(self._identifier.result().rank(prose))
        ranked = sorted(
            ((code, known.get(_base(code), 0.0)) for code in codes), key=lambda x: -x[1]
        )
        likeliest = max(known, key=known.__getitem__)
        is_other = not any(_base(code) == likeliest for code in codes)
        return ranked, likeliest if is_other and _is_unlike(prose, ranked, known) else None


def _is_unlike(text: str, ranked: list[tuple[str, float]], known: dict[str, float]) -> bool:
    """A few words show little but their script. A language that the detector lacks may be any."""
    letters = "".join(regex.findall(r"\p{L}", text))
    scripts = {own for code, _ in ranked for own in scripts_of(code)}
    theirs = "|".join(rf"\p{{sc={own}}}" for own in scripts)
    if 4 * len(regex.findall(theirs, letters)) < len(letters):
        return True
    words = regex.findall(r"(?<!\S)\p{Ll}+(?=[\s,.!?]|$)|\p{Lo}", text)
    is_judged = all(_base(code) in known for code, _ in ranked) and len(words) >= MIN_WORDS
    return is_judged and ranked[0][1] < UNLIKELY


def _base(code: str) -> str:
    return code.partition("-")[0]
