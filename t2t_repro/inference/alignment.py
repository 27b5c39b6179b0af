"""Which words of a translation come from which of its source, by the model's attention."""

from collections.abc import Callable, Sequence

import numpy as np

from t2t_repro.text.pairs import Pair
from t2t_repro.text.segmentation import TOKEN
from t2t_repro.text.vocabulary import EOS_ID, Prompt, Side, Vocabulary


class Alignment:
    """Without `weights`, it can only find what was copied."""

    def __init__(self, source: str, target: str, weights: np.ndarray | None = None) -> None:
        self.source, self.target = source, target
        self.source_tokens = [match.span() for match in TOKEN.finditer(source)]
        self.tokens = [match.span() for match in TOKEN.finditer(target)]
        shape = len(self.tokens), len(self.source_tokens)
        weights = (np.zeros(shape) if weights is None else weights) + 1e-9
        weights /= weights.sum(axis=0)  # or the few words that draw all attention would win
        self._shares = weights / weights.sum(axis=1, keepdims=True)

    def gains(self, start: int, end: int) -> np.ndarray:
        """For each token of the target, above zero if it comes from that span of the source."""
        inside = [at for at, (a, b) in enumerate(self.source_tokens) if a < end and b > start]
        if not inside or (copy := self._copy(inside[0], inside[-1])) is None:
            return self._shares[:, inside].sum(axis=1) - 0.5
        return np.array([1.0 if at in copy else -1.0 for at in range(len(self.tokens))])

    def then(self, second: "Alignment") -> "Alignment":
        """With the translation of this one's target."""
        return Alignment(self.source, second.target, second._shares @ self._shares)

    def _copy(self, first: int, last: int) -> range | None:
        """The same tokens in the target, if each side has them once. `an` may be a false friend."""
        source = [self.source[a:b] for a, b in self.source_tokens]
        wanted = source[first : last + 1]
        if len(text := "".join(wanted)) < 4 and text.islower():
            return None
        here, there = (
            [at for at in range(len(side)) if side[at : at + len(wanted)] == wanted]
            for side in (source, [self.target[a:b] for a, b in self.tokens])
        )
        return range(there[0], there[0] + len(wanted)) if len(here) == len(there) == 1 else None


def best_span(
    gains: np.ndarray, free: np.ndarray, start: int | None = None, end: int | None = None
) -> tuple[int, int] | None:
    """The run of free tokens with the greatest gain, of those with any given start or end."""
    totals, taken = (np.concatenate([[0], np.cumsum(x)]) for x in (gains, ~free))
    places = np.arange(len(totals))
    allowed = (places[:, None] < places) & (taken[:, None] == taken)
    allowed &= (start is None or places[:, None] == start) & (end is None or places == end)
    if not allowed.any():
        return None
    first, last = divmod(
        int(np.where(allowed, totals - totals[:, None], -np.inf).argmax()), len(totals)
    )
    return first, last


def subword_weights(attention: np.ndarray) -> np.ndarray:
    """[layers, target and its end, source] -> [target, source].

    A layer attends either to what it is about to translate, as the last one does, or to what it
    has just translated (Chen et al. 2020). Each is read in the way that agrees more with the last.
    """
    last = attention[-1, :-1]
    views = [max(a[:-1], a[1:], key=lambda view: float((view * last).sum())) for a in attention]
    return np.mean([view / (view.sum(axis=1, keepdims=True) + 1e-9) for view in views], axis=0)


def overlaps(text: str, ids: Sequence[int], side: Side) -> np.ndarray:
    """[subwords, tokens]: 1 where they share a character. A lone space goes with what follows."""
    sizes = [len(token) for token in TOKEN.findall(text)]
    token_at = np.repeat(np.arange(len(sizes)), sizes)
    spelt = [len(side.decode(ids[: at + 1]).replace(" ", "")) for at in range(len(ids))]
    scale = len(token_at) / max(*spelt, 1)  # 1, unless the vocabulary has respelt something
    result, start = np.zeros((len(ids), len(sizes))), 0
    for row, end in zip(result, (round(count * scale) for count in spelt), strict=True):
        first = min(start, len(token_at) - 1)
        row[token_at[first] : token_at[max(first, end - 1)] + 1] = 1
        start = end
    return result


def token_weights(rows: np.ndarray, of_source: np.ndarray, of_target: np.ndarray) -> np.ndarray:
    """A target token has the mean of its subwords' rows; a source token, the sum of its columns."""
    means = of_target / np.maximum(of_target.sum(axis=0), 1)
    return means.T @ rows @ (of_source / of_source.sum(axis=1, keepdims=True))


def aligned(
    pairs: Sequence[Pair],
    prompts: Sequence[Prompt],
    vocabulary: Vocabulary,
    attention: Callable[..., list[Alignment]],
) -> list[Alignment]:
    """`attention` is that of `Batches`."""
    sources = vocabulary.source.encode([source for source, _ in pairs])
    targets = vocabulary.target.encode([target for _, target in pairs])

    def read(row: int, layers: np.ndarray) -> Alignment:
        source, target = pairs[row]
        weights = token_weights(
            subword_weights(layers[:, :, len(prompts[row].prefix) : -1]),
            overlaps(source, sources[row], vocabulary.source),
            overlaps(target, targets[row], vocabulary.target),
        )
        return Alignment(source, target, weights)

    inputs = list(map(Prompt.source, prompts, sources))
    return attention(inputs, [[*ids, EOS_ID] for ids in targets], read)
