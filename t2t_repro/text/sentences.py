"""Where sentences end, by each language's own rules for abbreviations and numbers."""

import itertools
import re

from t2t_repro.text.languages import language_code

INNER_STOP = re.compile(r"[.!?…。！？।؟։።۔]\W{0,50}\w")
MAX_CHARACTERS = 2000  # are looked at together: a run of stops takes quadratic time


def count_sentences(line: str, language: str) -> int:
    line = line[:MAX_CHARACTERS]
    ends = itertools.pairwise([0, *sentence_starts(line, language), None])
    return sum(any(map(str.isalpha, line[start:end])) for start, end in ends) or 1


def sentence_starts(text: str, language: str) -> list[int]:
    """Where each sentence after the first begins."""
    if not INNER_STOP.search(text):
        return []
    import sentencex

    text = re.sub(r"\s", " ", text)  # it panics at a no-break space after a capital
    starts, at = [], 0
    while at < len(text):
        window = text[at : at + MAX_CHARACTERS]
        found = sentencex.get_sentence_boundaries(language_code(language), window)
        starts += (new := [at + sentence["start_index"] for sentence in found[1:]])
        is_last = at + MAX_CHARACTERS >= len(text)
        at = new[-1] if new and not is_last else at + MAX_CHARACTERS
    return starts
