"""Finding what is not language in a segment's text, so that the model never reads it."""

import functools
import html
import itertools
import unicodedata
from collections.abc import Callable, Iterator, Sequence

import regex

from t2t_repro.documents.glossary import MAX_TERM, Glossary
from t2t_repro.documents.parts import (
    MAX_DEPTH,
    Part,
    Role,
    joined,
    marked,
    markup_of,
    text_of,
    too_deep,
)
from t2t_repro.documents.placeholders import (
    ICU,
    ICU_SYNTAX,
    JAVA_CASE,
    JAVA_CHOICE,
    NOT_LANGUAGE,
    SIGN,
    code_part,
)
from t2t_repro.inference.style import INVISIBLE
from t2t_repro.text.segmentation import WORD, has_words, joins, pattern
from t2t_repro.text.vocabulary import Side, alphabet_of

JOINER = pattern(r"[[!-~]--[a-zA-Z0-9]]{1,3}")
IN_A_TERM = pattern(r"[\w.+#@/-]+")
FIGURE_BEFORE = pattern(r"(?r)(?<![\w.,])\d{1,20}(?:[.,]\d{1,20}){0,5} ?")
FIGURE_AFTER = pattern(r" ?\d{1,20}(?:[.,]\d{1,20}){0,5}(?!\w)")
SPACES_TO_A_FIGURE = pattern(r"\s?(?=[-−+\p{Sc}]?\.?\d)")
COUNTRY = pattern(r"(?r)\b[A-Z]{1,2}")  # as in HK$
FIGURE = pattern(r"[\d.,\p{Sc}]+")
PAIRS_OF_FIGURES = pattern(r"\(f++\)(?:f?\(f++\))+")  # with a letter for each part
MAX_FIGURE = 12  # characters in a power, a footnote's number or a price
SEEN = ("img", "input", "sign")  # names of empty parts that keep two words apart


class Alphabet:
    """The characters that a model can read, or write."""

    def __init__(self, side: Side) -> None:
        self._known = {*alphabet_of(side), " "}
        self._nearest = functools.lru_cache(maxsize=1 << 16)(self._find_nearest)

    def lacking(self, text: str) -> set[str]:
        if self._known.issuperset(text):
            return set()
        unknown = set(unicodedata.normalize("NFC", text)) - self._known
        return {character for character in unknown if self._nearest(character) is None}

    def readable(self, text: str) -> str:
        """With plain spaces and punctuation for the typographer's, and nothing invisible."""
        if self._known.issuperset(text := INVISIBLE.sub("", text)):
            return text
        composed = unicodedata.normalize("NFC", text)
        return "".join(c if (near := self._nearest(c)) is None else near for c in composed)

    def _find_nearest(self, character: str) -> str | None:
        if character in self._known:
            return character
        if character.isspace() or (category := unicodedata.category(character)) == "Cf":
            return " " * character.isspace()
        usual = unicodedata.normalize("NFKC", character).replace("’", "'")
        return usual if category[0] == "P" and self._known.issuperset(usual) else None


def with_cases_apart(parts: Sequence[Part]) -> Sequence[Part]:
    """Each case of a plural is a text of its own."""
    if choices := [*JAVA_CHOICE.finditer(text := text_of(parts))]:
        spans = [
            (m.start() + c.start(), m.start() + c.end())
            for m in choices
            for c in JAVA_CASE.finditer(m[0])
        ]
        return marked(parts, spans, lambda _, inside: joined(inside, Role.STOP))
    if not ICU.search(text):
        return parts
    depth, found = 0, []
    for match in ICU_SYNTAX.finditer(text):
        depth += bool(match["start"])
        if depth and match.lastgroup:
            found.append(match)
            depth -= bool(match["end"])

    def mark(number: int, inside: list[Part]) -> Part:
        return joined(inside, Role.WORD if found[number]["count"] else Role.STOP)

    return marked(parts, [match.span() for match in found], mark)


def protected(
    parts: Sequence[Part], source: Alphabet, target: Alphabet, glossary: Glossary, line: int
) -> list[Part]:
    """With all that must come through exactly in parts of its own, and each tag paired."""

    def in_runs(find: Callable[[list[Part]], list[Part]], *roles: Role) -> list[Part]:
        runs = itertools.groupby(parts, lambda part: part.role in roles)
        return [part for is_text, run in runs for part in (find([*run]) if is_text else run)]

    parts = with_cases_apart(parts)
    if glossary:
        parts = in_runs(
            lambda run: _hard_terms(glossary, source, target, run), Role.TEXT, Role.WRAP
        )
    parts = in_runs(_not_language, Role.TEXT)
    parts = in_runs(lambda run: _not_in(source, run), Role.TEXT)
    if all(part.role is Role.TEXT for part in parts):
        return list(parts)
    return list(_unglued(_merged(_figures_apart(_prices_whole(_paired(parts, line))))))


def _hard_terms(
    glossary: Glossary, source: Alphabet, target: Alphabet, run: list[Part]
) -> list[Part]:
    """A term that the model would not read, or could not write, is a placeholder."""
    if not (terms := glossary.find(text := text_of(run))):
        return run
    others, hard = [*NOT_LANGUAGE.finditer(text)][::-1], []
    for term in terms:
        while others and others[-1].end() <= term.start:
            others.pop()
        met = [
            match for match in others[-MAX_TERM:] if match.start() < term.end and not match["space"]
        ]
        is_whole = all(term.start <= m.start() and m.end() <= term.end for m in met)
        is_hard = (
            met or source.lacking(text[term.start : term.end]) or target.lacking(term.translation)
        )
        if is_hard and is_whole and all(IN_A_TERM.fullmatch(match[0]) for match in met):
            hard.append(term)

    def mark(number: int, inside: list[Part]) -> Part:
        return joined(inside, Role.WORD)._replace(term=hard[number].translation)

    return marked(run, [(term.start, term.end) for term in hard], mark)


def _not_language(run: list[Part]) -> list[Part]:
    if not SIGN.search(text := text_of(run)):
        return run
    matches = list(NOT_LANGUAGE.finditer(text))

    def mark(number: int, inside: list[Part]) -> Part:
        match, markup = matches[number], markup_of(inside)
        if match["tag"] and not match["tag"].endswith("/>"):
            role = Role.CLOSE if match["tag"].startswith("</") else Role.OPEN
            return Part(markup, role, name=f"<{match['name']}", unpaired=Role.WORD)
        if match["code"]:
            return code_part(match[0])._replace(markup=markup)
        if match["space"]:
            return Part(markup, Role.SPACE, match["space"])
        if match["entity"] and not {*(meaning := html.unescape(match[0]))} & {*'<>&"\n'}:
            return Part(markup, Role.TEXT, meaning)
        if match["emoji"]:
            return _sign(inside)
        return joined(inside, Role.STOP if match["stop"] else Role.WORD)

    return marked(run, [match.span() for match in matches], mark)


def _not_in(alphabet: Alphabet, run: list[Part]) -> list[Part]:
    """A word with a character that the model cannot read stays whole."""
    if not alphabet.lacking(text := text_of(run)):
        return run
    found: list[tuple[int, int, Role]] = []
    for match in WORD.finditer(text):
        if alphabet.lacking(match[0]):
            start, end, role = _extent(match)
            if found and start < found[-1][1]:
                start, _, role = found.pop()
            found.append((start, end, role))

    def mark(number: int, inside: list[Part]) -> Part:
        return _sign(inside) if found[number][2] is Role.EMPTY else joined(inside, found[number][2])

    return marked(run, [(start, end) for start, end, _ in found], mark)


def _extent(match: regex.Match[str]) -> tuple[int, int, Role]:
    """With what it cannot do without, as in `3 × 4` and `≥ 10`."""
    text, (start, end), category = match.string, match.span(), unicodedata.category(match[0][0])
    if category[0] in "LN":
        return start, end, Role.WORD
    before, after = FIGURE_BEFORE.match(text, 0, start), FIGURE_AFTER.match(text, end)
    if before and after and category == "Sm" and (before[0] + after[0]).replace(" ", "").isdigit():
        return before.start(), after.end(), Role.WORD
    if not (before and category == "Sc") and (spaces := SPACES_TO_A_FIGURE.match(text, end)):
        country = COUNTRY.match(text, 0, start) if category == "Sc" else None
        return country.start() if country else start, spaces.end(), Role.EMPTY
    if category != "Sm" or text[start - 1 : start] + text[end : end + 1] != "  ":
        return start, end, Role.EMPTY
    is_path = "ARROW" in unicodedata.name(match[0][0]) and text[end + 1 : end + 2].isupper()
    return start, end, Role.STOP if is_path else Role.WORD  # through menus, or else a verb


def _sign(parts: list[Part]) -> Part:
    return joined(parts, Role.EMPTY)._replace(name="sign")


def _prices_whole(parts: list[Part]) -> list[Part]:
    """`<b>$</b><i>24</i>.<u>99</u>` is one word."""

    def letter(part: Part) -> str:
        is_figure = part.role in (Role.TEXT, Role.EMPTY) and FIGURE.fullmatch(
            part.text or part.markup
        )
        return {Role.OPEN: "(", Role.CLOSE: ")"}.get(part.role, "f" if is_figure else "-")

    result, done = list[Part](), 0
    for match in PAIRS_OF_FIGURES.finditer("".join(map(letter, parts))):
        result += [*parts[done : match.start()], joined(parts[slice(*match.span())], Role.WORD)]
        done = match.end()
    return result + parts[done:]


def _figures_apart(parts: list[Part]) -> list[Part]:
    """In `10<sup>6</sup>` and `house<sup>1</sup>`, the model must not read the tag's figure."""
    text, at = text_of(parts), 0
    result, opened = list[Part](), list[tuple[int, int]]()
    for part, following in itertools.zip_longest(parts, parts[1:]):
        result.append(part)
        at += len(part.text)
        if part.role is Role.OPEN:
            opened.append((len(result) - 1, at))
        elif part.role is Role.CLOSE:
            first, start = opened.pop()
            if at - start > MAX_FIGURE or has_words(text[start:at]):
                continue
            before = text[start - 1 : start]
            is_raised = (
                part.name in ("sup", "<sup") and before.strip() and not joins(text[at : at + 1])
            )
            is_glued = before.isdigit() or (following and following.text[:1].isdigit())
            if (is_raised or is_glued) and all(p.role is not Role.STOP for p in result[first:]):
                result[first:] = [joined(result[first:], Role.EMPTY)]
    return result


def _paired(parts: Sequence[Part], line: int) -> list[Part]:
    """A tag without a partner gets another role, and a pair around nothing becomes one part."""
    result: list[Part] = []
    opened: list[int] = []

    def give_up(at: int) -> None:
        result[at] = joined([result[at]], result[at].unpaired or Role.EMPTY)

    for part in parts:
        result.append(part)
        if part.role is Role.OPEN:
            opened.append(len(result) - 1)
            if len(opened) > MAX_DEPTH:
                if not part.unpaired:
                    raise too_deep(line)
                give_up(opened.pop())
        elif part.role is Role.CLOSE:
            while opened and result[opened[-1]].name != part.name and result[opened[-1]].unpaired:
                give_up(opened.pop())
            if not opened or result[opened[-1]].name != part.name:
                give_up(-1)
                continue
            pair = result[(start := opened.pop()) :]
            if not (text := text_of(pair)).strip() and all(p.role is not Role.STOP for p in pair):
                result[start:] = [joined(pair, Role.SPACE if text else Role.EMPTY)]
    for at in opened:
        give_up(at)
    return result


def _merged(parts: list[Part]) -> list[Part]:
    """`%H:%M` is one word."""
    groups: list[list[Part]] = []
    for part in parts:
        last = [group[0] for group in groups[-2:]]
        roles = [None if x.term else x.role for x in (*last, part)]
        if roles == [Role.WORD, Role.TEXT, Role.WORD] and JOINER.fullmatch(last[1].text):
            groups[-2].extend(groups.pop())
        if (
            groups
            and not part.term
            and part.role is groups[-1][0].role is Role.WORD
            and not groups[-1][0].term
        ):
            groups[-1].append(part)
        else:
            groups.append([part])
    return [joined(group, Role.WORD) if len(group) > 1 else group[0] for group in groups]


def _unglued(parts: list[Part]) -> Iterator[Part]:
    """What touches a word, as in `file%s`, is not a word itself."""
    texts = [" " if part.role is Role.STOP else part.text for part in parts]
    text, at = "".join(texts), 0
    for part, own in zip(parts, texts, strict=True):
        before, after = text[at - 1 : at], text[(at := at + len(own)) : at + 1]
        if part.role is Role.EMPTY and part.name in SEEN and joins(before) and joins(after):
            yield joined([part], Role.SPACE)
        elif part.role is not Role.WORD or part.term:
            yield part
        elif before.isalpha() and joins(before) and joins(after):
            yield joined([part], Role.SPACE)
        else:
            is_glued = joins(before) or joins(after) or before in (".", ",", ";")
            yield joined([part], Role.EMPTY) if is_glued else part
