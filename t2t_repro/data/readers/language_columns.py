"""Columns that give each row's languages, as `eng` and `deu` do in Tatoeba's test sets.

There may be one for each side, one for both, as `en-de`, or one for a side that it does not name.
"""

import functools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Corpus, Entry, Languages, tidy
from t2t_repro.text.languages import is_language, language_code, long_names, own_names

Rows = Callable[[], Iterable[tuple[Entry, Languages]]]

CODE = re.compile(r"[a-z]{2,3}([-_][A-Za-z0-9]+)*")
JOINT = re.compile(r"-*>+|=>|[→|/:–]|\s(?:-|to)\s|[-_2]")
# A language and its region, though the region's code is also a language's.
REGIONAL = re.compile(r"[a-z]{2,3}[-_]([A-Z]{2}|br|ch|be|tw|sg|ca)|es[-_]ar")
HEADING = re.compile(
    r"^(?!.*orig).*(lang|lingua|locale|sprache|idioma|direction|pair)"
    r"|^\s*(source|target|src|tgt|trg|sl|tl|lp|from|to)\s*$",
    re.IGNORECASE,
)
TARGET = re.compile(r"target|tgt|trg|ziel|^\s*(tl|to)(\b|_)", re.IGNORECASE)
SOURCE = re.compile(r"source|src|quell|ausgang|^\s*(sl|from)(\b|_)", re.IGNORECASE)
MAX_LISTED = 20  # languages, in a message
MAX_NAME = 60  # characters
MIN_NAMED_SHARE = 0.9  # of a column's cells: a few may be mistyped
OTHER_LANGUAGES = "in other languages than most rows"
NOT_WANTED = "in other languages than those wanted"


def are_codes(cells: Sequence[str]) -> bool:
    """Of a column, whose first cell may be a heading. Words would neither repeat nor be codes."""
    codes = [cell for cell in map(tidy, cells[1:] or cells) if cell]
    for usual, count in Counter(map(tidy, cells)).most_common(1):  # a few may be mistyped
        if 2 * count > len(cells) > 2 and _names_languages(usual):
            return True
    repeats = 2 * len(set(codes)) <= len(codes) or len({*map(tidy, cells)}) == 1 < len(cells)
    if codes and repeats and all(map(_names_languages, codes)):
        return True
    if not codes or not all(labels.may_be_language(code) or _pair(code) for code in codes):
        return False
    if len(cells) == 1 or repeats:
        return len(codes) > 1 or bool(labels.named_languages(codes))
    if all(len(code) > 3 and (_pair(code) or labels.understand(code).language) for code in codes):
        return True
    return all(map(CODE.fullmatch, codes)) and 2 * sum(map(is_language, codes)) > len(codes)


def are_unmistakable(cells: Iterable[str]) -> bool:
    """As `German`, `deu` and `en` are. `ms` may be initials, and `Ben` or `fin` any label."""
    counts = Counter(filter(None, map(tidy, cells)))
    named = [c for c in counts if _names_languages(c) and not (len(c) == 3 and c.istitle())]
    is_clear = any(len(cell) > 2 or cell.lower() == "en" for cell in named)
    return is_clear and sum(map(counts.__getitem__, named)) >= MIN_NAMED_SHARE * counts.total()


def are_pairs(cells: Iterable[str]) -> bool:
    """As `en-de` is. Those are languages under any heading."""
    return statistics.mode([bool(_pair(tidy(cell))) for cell in cells] or [False])


def in_order(headings: Sequence[str]) -> tuple[int, int] | None:
    """Which of two is the source's and which the target's, if both are headings of languages."""
    if len(headings) != 2 or not all(map(HEADING.search, headings)):
        return None
    return (1, 0) if TARGET.search(headings[0]) else (0, 1)


def of_row(cells: Sequence[str], heading: str, backwards: bool) -> Languages:
    """From the source's cell and the target's, or from one. A side that is not named is blank."""
    if len(cells) == 2:
        return _code(tidy(cells[0])), _code(tidy(cells[1]))
    if not cells:
        return "", ""
    cell = tidy(cells[0])
    source, target = _pair(cell) or (
        (_code(cell), "") if SOURCE.search(heading) else ("", _code(cell))
    )
    return (target, source) if backwards else (source, target)


def by_codes(
    corpus: Corpus, rows: Rows, sample: Iterable[Languages], wanted: Languages | None
) -> Corpus:
    """The corpus with its rows' languages, unless their codes are such as `web`."""
    counts = Counter(filter(any, sample))
    [(usual, _)] = counts.most_common(1) or [(("", ""), 0)]
    if corpus.languages or usual[0] == usual[1] or not all(map(is_language, filter(None, usual))):
        return corpus
    if wanted and not all(map(labels.may_be_language, wanted)):  # it names headings
        wanted = None
    if not all(usual):
        layout = f"{corpus.layout}, with each row's language"
        return Corpus(corpus.name, layout, None, _in_one(rows, usual, wanted, corpus.name))
    return Corpus(
        corpus.name,
        f"{corpus.layout}, with each row's languages",
        labels.languages_of(*wanted or usual),
        lambda: _directed(rows(), usual, wanted, corpus.name),
    )


def _directed(
    rows: Iterable[tuple[Entry, Languages]], usual: Languages, wanted: Languages | None, name: str
) -> Iterator[Entry]:
    """Each entry in the wanted direction, or else in the usual one, by its own codes."""
    pair = wanted or (language_code(usual[0]), language_code(usual[1]))
    find = functools.lru_cache(maxsize=1024)(functools.partial(labels.find, wanted=pair))
    any_whole, seen = False, dict.fromkeys(usual)
    for entry, codes in rows:
        places = (0, 1) if codes == usual and not wanted else find(codes)
        if None in places:
            seen |= dict.fromkeys(codes if len(seen) < MAX_LISTED else ())
            yield entry._replace(fault=NOT_WANTED if wanted else OTHER_LANGUAGES)
            continue
        any_whole = True
        yield (
            entry if places == (0, 1) else entry._replace(source=entry.target, target=entry.source)
        )
    if not any_whole:
        raise labels.choice_needed(name, [*seen], wanted)


def _in_one(
    rows: Rows, usual: Languages, wanted: Languages | None, name: str
) -> Callable[[], Iterator[Entry]]:
    """With one side's language only, no row can be turned round. Those that differ are left out."""
    side, fault = int(not usual[0]), NOT_WANTED if wanted else OTHER_LANGUAGES

    @functools.cache  # it takes a pass over the file
    def chosen() -> str:
        if not wanted:
            return language_code(usual[side])
        present = {language_code(code) for code in {codes[side] for _, codes in rows()}}
        asked = [code for code in map(language_code, wanted[:: 1 - 2 * side]) if code in present]
        if not asked:
            raise labels.choice_needed(name, sorted(filter(None, present)), wanted)
        return asked[0]

    def entries() -> Iterator[Entry]:
        kept = chosen(), ""
        fits = functools.lru_cache(maxsize=1024)(lambda code: language_code(code) in kept)
        for entry, codes in rows():
            yield entry if fits(codes[side]) else entry._replace(fault=fault)

    return entries


def _names_languages(cell: str) -> bool:
    if len(cell) > MAX_NAME or cell.endswith((".", "!", "?")):
        return False
    code = _code(cell)
    is_code = CODE.fullmatch(code) and (code != cell.casefold() or cell.islower() or cell.isupper())
    return bool(_pair(cell) or (is_code and is_language(code)))


@functools.lru_cache(maxsize=1024)
def _code(cell: str) -> str:
    """A language's name as its code. Anything else stays."""
    language, region, role = labels.understand(cell)
    if language and not role:
        return f"{language}-{region}".rstrip("-")
    if labels.may_be_language(cell) or not 0 < len(cell) <= MAX_NAME:
        return cell.casefold()
    return long_names().get(name := cell.casefold()) or own_names().get(name, cell)


@functools.lru_cache(maxsize=1024)
def _pair(cell: str) -> Languages | None:
    """Of `en-de`, `en_US-de_DE` or `English → German`."""
    if len(cell) > MAX_NAME or REGIONAL.fullmatch(cell):
        return None

    def unlikeliness(joint: re.Match[str]) -> tuple[bool, bool, int]:
        is_before_a_region = cell[0].islower() and cell[joint.end() :][:1].isupper()
        return joint[0] in "-_", is_before_a_region, abs(2 * joint.start() - len(cell))

    for joint in sorted(JOINT.finditer(cell), key=unlikeliness):
        source, target = (
            labels.understand(s).language for s in (cell[: joint.start()], cell[joint.end() :])
        )
        if source and target and source != target:
            return source, target
    return None
