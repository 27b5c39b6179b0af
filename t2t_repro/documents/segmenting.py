"""From a segment to sentences as the model reads them: without tags, and with placeholders."""

import dataclasses
import itertools
import re
import string
from collections.abc import Iterator, Sequence

from t2t_repro.documents.glossary import Glossary, Term
from t2t_repro.documents.parts import (
    Part,
    Role,
    Segment,
    cut,
    joined,
    line_ends,
    markup_of,
    spaces_apart,
    text_of,
)
from t2t_repro.documents.placeholders import IS_A_COUNT
from t2t_repro.documents.protecting import Alphabet, protected
from t2t_repro.text.segmentation import halfway, has_words, joins, sentence_starts
from t2t_repro.text.vocabulary import Vocabulary

# Names and numbers that a model copies, and that are no words in the commonest languages.
NAMES = [*"XYZQWKVJHGF", *map("".join, itertools.product("XQZ", string.ascii_uppercase))]
NUMBERS = [str(number) for number in (*range(27, 100, 10), *range(23, 100))]

MAX_PLACEHOLDERS = 16  # in a sentence
MAX_MARKS = 200


@dataclasses.dataclass(frozen=True, eq=False)
class Sentence:
    parts: Sequence[Part]
    line: int
    text: str
    marks: list[tuple[int, Part]]  # tags and the like, by their place in the text
    placeholders: dict[str, tuple[int, Part]]  # their place, and what they stand for
    languages: tuple[str, str] | None = None  # as the model names them
    terms: Sequence[Term] = ()
    tokens: int = 0
    segment: Segment | None = None  # that it is from


def sentence_of(parts: Sequence[Part], line: int, source: Alphabet, target: Alphabet) -> Sentence:
    text, marks = "", list[tuple[int, Part]]()
    placeholders: dict[str, tuple[int, Part]] = {}
    own = "".join(part.text for part in parts if part.role is Role.TEXT)
    for part in _with_their_spaces(parts):
        if part.role is Role.WORD:
            offered = [part.number] * bool(part.number)
            offered += [*NUMBERS * bool(IS_A_COUNT.fullmatch(part.markup)), *NAMES, *NUMBERS]
            free = (name for name in offered if name not in own and name not in placeholders)
            name = min(
                itertools.islice(free, 12),
                key=lambda name: bool(source.lacking(name) or target.lacking(name)),
                default=f"X{'Q' * (len(placeholders) + 2)}",
            )
            text += " " * joins(text[-1:])  # something invisible stood between them
            placeholders[name] = len(text), part
            text += name
            continue
        if part.role is not Role.TEXT:
            marks.append((len(text), part))
        piece = re.sub(r"\s+", " ", source.readable(part.text))
        follows_name = any(at + len(s) == len(text) for s, (at, _) in placeholders.items())
        joins_figures = marks and marks[-1][0] == len(text) and (text[-1:] + piece[:1]).isdigit()
        if joins(piece[:1]) and (follows_name or (text and joins_figures)):
            text += " "
        text += piece.lstrip() if not text or text.endswith(" ") else piece
    text = text.rstrip()
    return Sentence(parts, line, text, [(min(at, len(text)), p) for at, p in marks], placeholders)


def is_space(part: Part) -> bool:
    return part.role is Role.TEXT and part.text.isspace()


def _with_their_spaces(parts: Sequence[Part]) -> list[Part]:
    """An emoji between two spaces takes one of them along."""
    result: list[Part] = []
    for part, following in itertools.zip_longest(parts, parts[1:]):
        before = result[-1] if result else None
        ends_word = (
            not following or following.role is Role.CLOSE or following.text[:1] in [*" ,.;:!?"]
        )
        if (part.role is Role.EMPTY and before and is_space(before) and ends_word) or (
            before
            and before.role is Role.EMPTY
            and (
                part.role is Role.EMPTY
                or (is_space(part) and len(result) > 1 and not _ends_in_word(result[-2]))
            )
        ):
            result[-1] = joined([before, part], Role.EMPTY)
        else:
            result.append(part)
    return result


def _ends_in_word(part: Part) -> bool:
    return part.role is not Role.OPEN and not is_space(part)


class Splitter:
    def __init__(self, vocabulary: Vocabulary, max_length: int) -> None:
        """`max_length` is without any prefix."""
        self._vocabulary = vocabulary
        self._room = max(max_length - 1, 4)
        self.source = Alphabet(vocabulary.source)
        is_shared = vocabulary.target is vocabulary.source
        self.target = self.source if is_shared else Alphabet(vocabulary.target)

    def split(
        self, segment: Segment, languages: tuple[str, str] | None, glossary: Glossary
    ) -> Iterator[Part | Sentence]:
        language = languages[0] if languages else "en"
        line = segment.line
        parts = protected(segment.parts, self.source, self.target, glossary, line)
        for _, between_stops in itertools.groupby(parts, lambda part: part.role is Role.STOP):
            stretch = list(between_stops)
            for whole in cut(stretch, sentence_starts(text_of(stretch), language)):
                for group in self._short_enough(whole):
                    yield from self._sentence(group, line, segment, languages, glossary)
                    line += line_ends(markup_of(group))

    def _sentence(
        self,
        parts: list[Part],
        line: int,
        segment: Segment,
        languages: tuple[str, str] | None,
        glossary: Glossary,
    ) -> Sequence[Part | Sentence]:
        if not any(has_words(text_of(run)) for run in _runs_of_text(parts)):
            return parts
        head, rest = _edge(spaces_apart(parts), Role.OPEN)
        tail, middle = (backwards[::-1] for backwards in _edge(rest[::-1], Role.CLOSE))
        line += line_ends(markup_of(head))
        sentence = sentence_of(middle, line, self.source, self.target)
        taken = [(at, at + len(name)) for name, (at, _) in sentence.placeholders.items()]
        terms = [
            term
            for term in glossary.find(sentence.text)
            if all(term.end <= start or end <= term.start for start, end in taken)
        ]
        tokens = len(self._vocabulary.source.encode([sentence.text])[0])
        known = dataclasses.replace(
            sentence, languages=languages, terms=terms, tokens=tokens, segment=segment
        )
        return [*head, known, *tail]

    def _short_enough(self, parts: list[Part]) -> Iterator[list[Part]]:
        """Halves a sentence that the model cannot take, at punctuation if there is any."""
        text = text_of(parts)
        if not self._is_too_long(parts, text):
            yield parts
            return
        halves = cut(parts, [halfway(text) or len(text) // 2])
        if not all(halves):
            halves = [parts[: len(parts) // 2], parts[len(parts) // 2 :]]
        for half in halves:
            yield from self._short_enough(half)

    def _is_too_long(self, parts: list[Part], text: str) -> bool:
        if len(parts) == 1 and (parts[0].markup != text or len(text) < 2):
            return False
        words = sum(part.role is Role.WORD for part in parts)
        if words > MAX_PLACEHOLDERS or len(parts) > MAX_MARKS or len(text) > 20 * self._room:
            return True
        if len(text.encode()) < self._room:
            return False
        return len(self._vocabulary.source.encode([text])[0]) + 2 * words > self._room


def _runs_of_text(parts: list[Part]) -> Iterator[Iterator[Part]]:
    runs = itertools.groupby(parts, lambda part: part.role is Role.WORD)
    return (run for is_word, run in runs if not is_word)


def _edge(parts: list[Part], inward: Role) -> tuple[list[Part], list[Part]]:
    """What comes before the first word and stays there, and the rest.

    White space just inside a tag goes with the tag.
    """
    edge, inside = list[Part](), list[Part]()
    for at, part in enumerate(parts):
        if part.role in (Role.TEXT, Role.WORD) and not is_space(part):
            return edge, inside + parts[at:]
        if inside and (is_space(part) or part.role in (Role.WRAP, Role.BREAK)):
            both = joined([inside[-1], part][:: 1 if inward is Role.OPEN else -1], Role.EMPTY)
            inside[-1] = inside[-1]._replace(markup=both.markup, inner=both.inner)
        else:
            (inside if inside or part.role is inward else edge).append(part)
    return edge, inside
