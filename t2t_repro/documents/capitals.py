"""T5's vocabulary has ä and ö but not Ä and Ö, so it writes its unknown piece for those."""

import functools
import unicodedata

from t2t_repro.decoding.translator import Translator
from t2t_repro.text.subwords import UNKNOWN_ID
from t2t_repro.text.vocabulary import EOS_ID, Side

MAX_GUESSES = 8  # in a sentence


def written(ids: list[int], source: list[int], translator: Translator) -> tuple[str, list[str]]:
    """The text, and what is doubtful about its characters.

    An unknown piece that begins a word becomes the capital of the small letter that fits best.
    """
    side, ids, capitals = translator.vocabulary.target, list(ids), list[int]()
    if UNKNOWN_ID not in ids or (letters := _without_capitals(side)) is None:
        return side.decode(ids), []
    for at in [at for at, number in enumerate(ids) if number == UNKNOWN_ID][:MAX_GUESSES]:
        if choices := [n for n in letters if _begins_word(side, ids[:at], n, ids[at + 1 : at + 2])]:
            texts = [side.decode([*ids[:at], n, *ids[at + 1 :]]) for n in choices]
            targets = [[*own, EOS_ID] for own in side.encode(texts)]  # as the model would spell it
            found = translator.engine.log_probs([source] * len(choices), targets)
            _, ids[at] = max(zip(map(sum, found), choices, strict=True))
            capitals.append(len(side.decode(ids[: at + 1])) - 1)
    text = "".join(c.upper() if at in capitals else c for at, c in enumerate(side.decode(ids)))
    doubts = [f"the model cannot write “{text[at]}”, so it is a guess" for at in capitals]
    lost = ["a character that the model cannot write is left out"] * (UNKNOWN_ID in ids)
    return text, [*dict.fromkeys(doubts), *lost]


@functools.lru_cache(maxsize=16)
def _without_capitals(side: Side) -> list[int] | None:
    """None if the vocabulary has no unknown piece."""
    pieces = side.pieces()
    known = set("".join(pieces))
    small = (n for n, piece in enumerate(pieces) if len(piece) == len(piece.upper()) == 1)
    lacking = [n for n in small if pieces[n].islower() and pieces[n].upper() not in known]
    return lacking if pieces[UNKNOWN_ID : UNKNOWN_ID + 1] == ["<unk>"] else None


def _begins_word(side: Side, before: list[int], letter: int, after: list[int]) -> bool:
    head = side.decode([*before, letter])
    following = side.decode([*before, letter, *after])[len(head) :][:1]
    scripts = {unicodedata.name(c, "").partition(" ")[0] for c in head[-1:] + following}
    return not head[-2:-1].isalnum() and following.islower() and len(scripts) == 1
