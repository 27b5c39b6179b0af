"""Breaking a translation into as many lines or subtitles as its source, in the same proportions."""

from t2t_repro.documents.parts import Role
from t2t_repro.documents.sentence import Sentence
from t2t_repro.documents.tags import Placed
from t2t_repro.documents.words import UNSPACED, pattern

GAP = pattern(rf"(?= )|(?<={UNSPACED})(?=\p{{L}})(?={UNSPACED})")
PAUSES = ",;:，、"
PAUSE_WORTH = 10  # characters that a break moves, to follow a comma as it does in the source


def placed_breaks(sentence: Sentence, target: str, tags: list[Placed]) -> list[Placed]:
    """No break comes to lie deeper inside tags than it was."""
    breaks = [(at, part) for at, part in sentence.marks if part.role in (Role.WRAP, Role.BREAK)]
    if not breaks:
        return []
    taken = {at for at, part in tags if part.role is Role.SPACE}
    gaps = [gap.start() for gap in GAP.finditer(target) if gap.start() not in taken]
    if len(gaps) < len(breaks):
        breaks = [(at, part) for at, part in breaks if part.role is Role.BREAK]
    placed = []
    for number, (at, part) in enumerate(breaks):
        ideal, depth = at * len(target) / len(sentence.text), _depth(sentence.marks, at)
        worth = PAUSE_WORTH * (sentence.text[at - 1] in PAUSES)
        leaving_enough = gaps[: max(len(gaps) - (len(breaks) - number - 1), 1)]
        choices = [
            (abs(gap - ideal) - worth * (target[gap - 1] in PAUSES), gap)
            for gap in leaving_enough
            if _depth(tags, gap) <= depth
        ]
        if choices or part.role is Role.BREAK:
            _, chosen = min(choices, default=(0, len(target)))
            placed.append((chosen, part))
            gaps = [gap for gap in gaps if gap > chosen]
    return placed


def _depth(marks: list[Placed], place: int) -> int:
    roles = [part.role for at, part in marks if at <= place]
    return roles.count(Role.OPEN) - roles.count(Role.CLOSE)
