"""Signs that a translation is wrong, which can be seen without knowing either language.

A check is a function from a draft to what is wrong with it, and a row in `CHECKS`.
"""

import dataclasses
import enum
import functools
import math
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from t2t_repro.inference.amounts import COMPOUND, differences
from t2t_repro.inference.engines.engine import Hypothesis
from t2t_repro.inference.phrases import Edit, Phrase
from t2t_repro.inference.requests import Request
from t2t_repro.text.conventions import conventions_of
from t2t_repro.text.languages import language_code
from t2t_repro.text.segmentation import WORD, sentences_of, width
from t2t_repro.text.vocabulary import Prompt

DIGIT = re.compile(r"\d")
QUOTED_END = re.compile(r"[?!] ?[\"'”“’»«)](?:,| [a-zà-ÿа-я])")  # as in: "Why?" she asked.
QUOTES = re.compile(r"[\"“”„«»「」]")
INCHES = re.compile(r"\A[^\"“]*\d[\"”][^\"”]*\Z")
OPENING, CLOSING = re.compile(r"\W{0,2}?[\"“„«»「]"), re.compile(r"[\"“”«»」]\W{0,2}\Z")
PARTNERS = {"„": "“", "«": "»", "« ": " »", "»": "«", "“": "”", "「": "」"}
CLOSING_HIGH = {"pl", "hu", "ro", "hr", "nl"}  # after „, these have ”
SPEECH = re.compile(
    r"(?:\A\W{0,2}|[:,.] )[\"“„«»「][^\"“”„«»「」]*+.\W{0,2}\Z|\A[^\"“”„«»「」]*+.\W{0,2}\Z"
)
BEFORE_SPEAKER = re.compile(r"[\"“][^\"“”]+[\"”](?=[^\"“”]*\w[^\"“”]*+\Z)")
PAUSE = re.compile(r"[,;:.!?]\W?\s+\w|\s[-–—]\s|[，、；：。！？]\w")
MAYBE_A_STOP = re.compile(r"(?:\w\.\w|\b(?![A-Z][a-z]{0,3}\.)\w+)\.\s+[A-Z]")  # as in the U.S. It
STUTTER = re.compile(r"([^\W\d]{2,12}?|[^\w\s.*=_-])\1{4}")
ADDRESS = re.compile(r"\w[./@_]\w")
MIN_JUDGED = 30  # a narrower source may well have a much shorter translation
LONGEST_LOOP = 12  # words
MOSTLY = 0.5  # of a source's words
COPIED_RUN = 5  # words in lower case
COMMONER = 1.0  # powers of ten, for a word to belong to one language and not the other
NEED_TOKENISERS = {"zh", "ja", "ko"}  # in wordfreq
# The model finds a stock sentence fairly likely, in nats a subword, and hardly less so after no
# source at all. A true translation has about a tenth of the nats that it has after none.
UNSURE, UNLIKELY, UNMOVED = 0.5, 1.3, 0.24
OPENING_SUBWORDS, LITTLE_HELP = 3, 0.65  # after those, its source saves it few nats

Fault = tuple[str, str]  # a check's name, and a message

REQUIRED = ("placeholder", "term")  # a request asks for these, whatever its task and its search


class Rung(enum.Flag):
    """The repairs, from cheap to dear."""

    OTHER_HYPOTHESIS = enum.auto()
    WITHOUT_MATCHES = enum.auto()
    CORRECTION = enum.auto()
    CONSTRAINED_SEARCH = enum.auto()
    REWORDING = enum.auto()
    SMALLER_PARTS = enum.auto()


@dataclasses.dataclass
class Draft:
    """One translation of a request, which may yet give way to a better one."""

    request: Request
    languages: tuple[str, str]
    prompt: Prompt
    source: list[int] = dataclasses.field(default_factory=list)
    text: str = ""
    score: float = 0.0
    is_cut_off: bool = False
    is_empty: bool = False  # the model wrote nothing, and the text is the source's
    lacks_characters: bool = False  # the model wrote its unknown subword, and it stayed unknown
    # Of its subwords, after its source and after none, if they were measured.
    log_probs: tuple[Sequence[float], ...] = ()
    others: list[Hypothesis] = dataclasses.field(default_factory=list)  # of its search
    faults: list[Fault] = dataclasses.field(default_factory=list)
    notes: list[Fault] = dataclasses.field(default_factory=list)  # doubts that no repair can lift
    edits: list[Edit] = dataclasses.field(default_factory=list)  # that would paste what is missing

    def missing(self) -> list[Phrase]:
        return [phrase for phrase in self.request.phrases if not phrase.find(self.text)]


class Check(NamedTuple):
    find: Callable[[Draft], Iterator[str]]
    rungs: Rung  # the repairs that are worth trying
    kind: str = ""  # of its doubts, if that is not its name
    correct: Callable[[Draft], list[Edit]] | None = None


# Completeness


def empty(draft: Draft) -> Iterator[str]:
    if draft.is_empty:
        yield "the model wrote nothing, so the source is kept"


def cut_off(draft: Draft) -> Iterator[str]:
    if draft.is_cut_off:
        yield "the translation was cut off at the length limit"


def sentences(draft: Draft) -> Iterator[str]:
    """A model that was trained on single sentences drops most of a paragraph."""
    source, target = draft.request.text, draft.text
    if (wanted := _sentences(source, draft.languages[0])) > 1:
        found = _sentences(target, draft.languages[1])
        lost = wanted + len(QUOTED_END.findall(source)) - found - len(QUOTED_END.findall(target))
        if lost > 1 or (lost == 1 and not _may_be_joined(draft)):
            yield f"the translation has fewer sentences than the {wanted} of its source"


def _may_be_joined(draft: Draft) -> bool:
    """Two sentences may become two clauses. It is long enough, and so is each to be missed."""
    source = draft.request.text
    shortest = min(b - a for a, b in sentences_of(source, draft.languages[0], in_quotes=True))
    pauses = len(PAUSE.findall(draft.text))
    has_pauses = pauses >= max(len(PAUSE.findall(source)) - 1, 1)
    return has_pauses and shortest > 0.15 * len(source) and _length(draft)[0] >= 0.97


def short(draft: Draft) -> Iterator[str]:
    """The less is missing, the more it takes a missing comma or stop to show it."""
    source, target = draft.request.text, draft.text
    if width(source.strip()) < MIN_JUDGED or width(target) > width(source):
        return
    ratio, deviation = _length(draft)
    if ratio < 0.4 or (ratio < 0.55 and deviation < -4.5):
        yield "the translation is far shorter than its source"
        return
    is_short = (ratio < 0.72 and deviation < -2.6) or (ratio < 0.85 and MAYBE_A_STOP.search(source))
    if is_short and len(PAUSE.findall(target)) < len(PAUSE.findall(source)):
        yield "the translation seems to have lost a clause"


def quotes(draft: Draft) -> Iterator[str]:
    wanted, found = (len(QUOTES.findall(text)) for text in (draft.request.text, draft.text))
    is_odd = found < wanted and (wanted - found) % 2 and not INCHES.match(draft.request.text)
    if is_odd and (found % 2 or _lost_quotes(draft)):
        yield "a quotation mark is lost"


def _lost_quotes(draft: Draft) -> list[Edit]:
    """Only speech, which is a clause of its own, surely ends where its translation does."""
    source, target = draft.request.text, draft.text
    if CLOSING.search(source) and SPEECH.search(source) and not CLOSING.search(target):
        return [Edit(len(target), len(target), _closing_mark(draft))]
    if (speech := BEFORE_SPEAKER.match(source)) and OPENING.match(target):
        due = speech.end() / len(source) * len(target)  # at the comma that is about as far in
        commas = [
            at for at, own in enumerate(target) if own == "," and abs(at - due) < len(target) / 7
        ]
        places = sorted(commas, key=lambda at: abs(at - due))[:1]
        return [Edit(at, at, _closing_mark(draft)) for at in places]
    if (opening := OPENING.match(source)) and not OPENING.match(target):
        return [Edit(0, 0, opening[0][-1])]
    return []


def _closing_mark(draft: Draft) -> str:
    opened = re.findall(f"« |{QUOTES.pattern}", draft.text)
    mark = PARTNERS.get(opened[-1], '"') if opened else QUOTES.findall(draft.request.text)[-1]
    return "”" if mark == "“" and language_code(draft.languages[1]) in CLOSING_HIGH else mark


# Invention


def stock(draft: Draft) -> Iterator[str]:
    """After a short source, a model may write what it would have written after any."""
    if not draft.log_probs or len(draft.log_probs[0]) <= OPENING_SUBWORDS:
        return
    own, unmoved = (-statistics.fmean(values) for values in draft.log_probs)
    helped, alone = (statistics.fmean(values[OPENING_SUBWORDS:]) for values in draft.log_probs)
    is_apart = helped - alone < LITTLE_HELP or width(draft.text) > 2.5 * width(draft.request.text)
    if is_apart and max(UNSURE, UNMOVED * unmoved) < own < UNLIKELY:
        yield "the translation has little to do with its source"


def padded(draft: Draft) -> Iterator[str]:
    if draft.is_cut_off or width(draft.text) < 1.4 * width(draft.request.text) + 10:
        return
    ratio, deviation = _length(draft)
    texts = zip((draft.request.text, draft.text), draft.languages, strict=True)
    wanted, found = (_sentences(*side) for side in texts)
    if (ratio > 2.2 and deviation > 9) or (ratio > 1.7 and deviation > 4.5 and found > wanted):
        yield "the translation has text that is not in its source"


def loop(draft: Draft) -> Iterator[str]:
    if (words := _loop(draft.text)) and not _loop(draft.request.text):
        yield f"the translation repeats “{words}”"


# Copying


def copied(draft: Draft) -> Iterator[str]:
    """Names and titles have capitals, and may well stay as they are."""
    if draft.is_empty or len({*map(language_code, draft.languages)}) == 1:
        return
    source, target = _prose(draft.request.text, draft), _prose(draft.text, draft)
    small = [word for word in source if word.islower()]
    written = {*_folded(target)}
    shared = [word for word in source if _folded([word])[0] in written]
    if _folded(source) == _folded(target):
        if len(source) > 1 and small and (len(small) > 2 or _is_foreign(source, draft.languages)):
            yield "the source came back untranslated"
    elif len(shared) >= max(MOSTLY * len(source), 3) and any(map(str.islower, shared)):
        if _is_foreign([word for word in shared if word.islower()], draft.languages):
            yield "most of the source came back untranslated"
    elif len(small) >= COPIED_RUN and not QUOTES.search(draft.request.text):
        found = _runs(target)
        if run := next((run for run in _runs(source) if run in found and run.islower()), None):
            yield f"“{run}” came back untranslated"


def copied_words(draft: Draft) -> Iterator[str]:
    """Other hypotheses for a word or a title are mostly other words, so this is not repaired."""
    source = _prose(draft.request.text, draft)
    is_copy = (
        source and not draft.is_empty and _folded(source) == _folded(_prose(draft.text, draft))
    )
    if is_copy and not any(copied(draft)) and _is_foreign(source, draft.languages):
        yield "the source came back untranslated"


def _is_foreign(words: list[str], languages: tuple[str, str]) -> bool:
    """Whether they are far commoner in the source's language. Without word lists, they may be."""
    import wordfreq

    codes = list(map(language_code, languages))
    if not {*codes} <= wordfreq.available_languages().keys() - NEED_TOKENISERS:
        return len(words) > 1 and codes[0] != codes[1]
    own, other = ([wordfreq.zipf_frequency(word, code) for word in words] for code in codes)
    return statistics.mean(own) - statistics.mean(other) >= COMMONER


# What must come through


def phrases(kind: str, draft: Draft) -> Iterator[str]:
    """Whatever is still missing after the repairs is pasted in."""
    for phrase in draft.missing():
        if phrase.kind == kind == "term":
            yield f"the model did not use the term “{phrase.text}”, so it was pasted in"
        elif phrase.kind == kind:
            yield f"the model left out {phrase.label or phrase.text:.60}, so it was pasted in"


def characters(draft: Draft) -> Iterator[str]:
    yield from phrases("character", draft)
    if draft.lacks_characters:
        yield "a character that the model cannot write is left out"


def amounts(draft: Draft) -> Iterator[str]:
    yield from (message for message, _ in _differences(draft))


def _right_amounts(draft: Draft) -> list[Edit]:
    return [edit for _, edits in _differences(draft) for edit in edits]


def _differences(draft: Draft) -> list[tuple[str, list[Edit]]]:
    """A placeholder or a term that is a number has its own check."""
    source, target = draft.request.text, draft.text
    in_words = conventions_of(draft.languages[0]).compounds.keys() & COMPOUND.findall(
        source.lower()
    )
    if not (in_words or DIGIT.search(source + target)):
        return []
    for phrase in (own for own in draft.request.phrases if own.kind != "character"):
        source = source[: phrase.start] + "_" * (phrase.end - phrase.start) + source[phrase.end :]
        for start, end in phrase.find(target):
            target = target[:start] + "_" * (end - start) + target[end:]
    return [*differences(source, target, draft.languages)]


SEARCHES = Rung.OTHER_HYPOTHESIS | Rung.CONSTRAINED_SEARCH
PARTS = Rung.OTHER_HYPOTHESIS | Rung.SMALLER_PARTS
# The gravest first. Of two drafts, the better has fewer faults in the first check that differs.
CHECKS = {
    "empty": Check(empty, Rung.OTHER_HYPOTHESIS | Rung.REWORDING, "short"),
    "stock": Check(stock, Rung.REWORDING | Rung.SMALLER_PARTS, "invented"),
    "sentences": Check(sentences, PARTS),
    "cut_off": Check(cut_off, PARTS),
    "placeholder": Check(functools.partial(phrases, "placeholder"), SEARCHES),
    "term": Check(functools.partial(phrases, "term"), SEARCHES),
    "loop": Check(loop, PARTS | Rung.REWORDING),
    "copied": Check(copied, PARTS | Rung.REWORDING),
    "short": Check(short, PARTS),
    "padded": Check(padded, PARTS | Rung.REWORDING, "invented"),
    "number": Check(amounts, PARTS | Rung.CORRECTION, correct=_right_amounts),
    "character": Check(characters, SEARCHES),
    "quote": Check(quotes, Rung.OTHER_HYPOTHESIS | Rung.CORRECTION, correct=_lost_quotes),
    "copied_words": Check(copied_words, Rung(0), "copied"),
}


def gravity(draft: Draft) -> list[int]:
    names = [name for name, _ in draft.faults]
    return [names.count(name) for name in CHECKS]


def _sentences(text: str, language: str) -> int:
    return len(sentences_of(text, language, in_quotes=True))


def _length(draft: Draft) -> tuple[float, float]:
    """As a share of what is usual, and in units that shrink as a text grows (Gale and Church)."""
    own, other = (conventions_of(language).wordiness for language in draft.languages)
    usual = max(width(draft.request.text.strip()) * (other / own if own and other else 1), 1)
    return width(draft.text) / usual, (width(draft.text) - usual) / math.sqrt(usual)


def _prose(text: str, draft: Draft) -> list[str]:
    """Its words of two letters or more, other than addresses, placeholders and terms."""
    kept = {word for phrase in draft.request.phrases for word in WORD.findall(phrase.text)}
    text = " ".join(word for word in text.split() if not ADDRESS.search(word))
    return [word for word in WORD.findall(text) if word[1:].isalpha() and word not in kept]


def _folded(words: list[str]) -> list[str]:
    return [word[0].lower() + word[1:] for word in words]


def _runs(words: list[str]) -> dict[str, None]:
    starts = range(len(words) - COPIED_RUN + 1)
    return dict.fromkeys(" ".join(words[at : at + COPIED_RUN]) for at in starts)


def _loop(text: str) -> str:
    """Words that come three times running, four or more that come twice, or a syllable."""
    if stutter := STUTTER.search(text):
        return stutter[1]
    words = [word for word in WORD.findall(text.casefold()) if word[0].isalnum()]
    if len(set(words)) + 2 > len(words):
        return ""
    for size in range(1, min(LONGEST_LOOP, len(words) // 2) + 1):
        run = 0
        for at in range(size, len(words)):
            run = run + 1 if words[at] == words[at - size] else 0
            if run == (2 * size if size < 4 else size):
                return " ".join(words[at - size + 1 : at + 1])
    return ""
