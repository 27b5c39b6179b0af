"""Attention as a figure for a paper, or as one HTML file. The page's template is in page/."""

import base64
import dataclasses
import hashlib
import html
import json
import math
import string
import tempfile
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import numpy as np

from t2t_repro.analysis.attention import COLOURS, FAINTEST, Attention, Choice, Sentence
from t2t_repro.base.figures import drawing

INCHES_FOR_A_TOKEN = 0.2
INCHES_FOR_A_LETTER = 0.075
MAPS_IN_A_ROW = 4

LEVELS = 2**16 - 1  # a weight takes two bytes


def draw_lines(attention: Attention, choice: Choice, path: Path) -> None:
    """Queries are above, and keys below. A line's opacity is its weight."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import to_rgb
    from matplotlib.lines import Line2D

    isolated, sides = choice.queries(attention), (attention.queries, attention.keys)
    width = max(map(len, sides))
    tops, bottoms = (np.arange(len(side)) + (width - len(side)) / 2 for side in sides)
    height = 2.6 + sum(map(_room, sides))
    with drawing(path, max(1.2 + INCHES_FOR_A_TOKEN * 1.3 * width, 4.5), height) as figure:
        axes, legend = figure.subplots(), []
        count = len(choice.heads)
        shifts = (np.arange(count) - (count - 1) / 2) * min(0.09, 0.5 / count)  # none hides another
        for head, shift in zip(choice.heads, shifts, strict=True):
            weights, colour = attention.weights[choice.layer, head], COLOURS[head % len(COLOURS)]
            visible = np.argwhere(weights >= FAINTEST)
            pairs = [(q, k) for q, k in visible if q in isolated or not isolated]
            ends = [[(tops[q] + shift, 1), (bottoms[k] + shift, 0)] for q, k in pairs]
            shades = [(*to_rgb(colour), min(weights[q, k], 1)) for q, k in pairs]
            axes.add_collection(LineCollection(ends, colors=shades, linewidths=1.6))
            legend.append(Line2D([], [], color=colour, label=f"head {head + 1}"))
        axes.set(xlim=(-0.5, width - 0.5), ylim=(0, 1), yticks=[])
        above = axes.secondary_xaxis("top")
        for axis, places, labels in zip((above, axes), (tops, bottoms), sides, strict=True):
            axis.set_xticks(places, labels, rotation=90)
            axis.tick_params(length=0)
            axis.spines[:].set_visible(False)
        for query in isolated:
            above.get_xticklabels()[query].set_fontweight("bold")
        figure.legend(handles=legend, loc="outside right center", ncols=math.ceil(len(legend) / 16))
        figure.suptitle(_title(choice))


def draw_maps(attention: Attention, choice: Choice, path: Path) -> None:
    """Queries are rows, and keys are columns."""
    chosen = choice.queries(attention) or list(range(len(attention.queries)))
    queries, keys = [attention.queries[query] for query in chosen], attention.keys
    columns = min(len(choice.heads), MAPS_IN_A_ROW)
    rows = math.ceil(len(choice.heads) / columns)
    width = 1.2 + _room(queries) + columns * (0.1 + INCHES_FOR_A_TOKEN * len(keys))
    height = 0.5 + rows * (0.4 + _room(keys) + INCHES_FOR_A_TOKEN * len(queries))
    with drawing(path, max(width, 3.5), height) as figure:
        for place, head in enumerate(choice.heads):
            axes = figure.add_subplot(rows, columns, place + 1, title=f"head {head + 1}")
            weights = attention.weights[choice.layer, head, chosen]
            image = axes.imshow(weights, "Blues", vmin=0, vmax=1, interpolation="none")
            axes.set_xticks(range(len(keys)), keys, rotation=90)
            axes.set_yticks(range(len(queries)), [q * (place % columns == 0) for q in queries])
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        figure.colorbar(image, ax=figure.axes, shrink=0.6, label="weight")
        figure.suptitle(_title(choice))


def _room(labels: Sequence[str]) -> float:
    return INCHES_FOR_A_LETTER * max(map(len, labels))


def _title(choice: Choice) -> str:
    kind = choice.kind.capitalize()
    return f"{kind} {'' if '-' in kind else 'self-'}attention, layer {choice.layer + 1}"


def page_of(sentence: Sentence, choice: Choice, model: str) -> str:
    data = {
        "model": model,
        "text": sentence.text,
        "output": sentence.output,
        "colours": COLOURS,
        "faintest": FAINTEST,
        "levels": LEVELS,
        "start": {
            "kind": choice.kind,
            "layer": choice.layer,
            "heads": choice.heads,
            "pinned": choice.queries(sentence.kinds[choice.kind]),
        },
        "kinds": {
            kind: {
                "queries": attention.queries,
                "keys": attention.keys,
                "shape": attention.weights.shape,
                "weights": _base64(np.rint(attention.weights * LEVELS).astype("<u2").tobytes()),
            }
            for kind, attention in sentence.kinds.items()
        },
    }
    return string.Template(_file("html")).substitute(
        style=_file("css"),
        style_hash=hash_of("css"),
        script=_file("js"),
        script_hash=hash_of("js"),
        data=json.dumps(data).replace("<", "\\u003c"),  # so that no text can end the element
    )


@dataclasses.dataclass(frozen=True)
class Picture(Sentence):
    """A notebook shows it as the page, or where scripts cannot run, as heat maps."""

    choice: Choice
    model: str

    def __repr__(self) -> str:
        return f"<attention for {self.text!r:.80}: {', '.join(self.kinds)}>"

    def _repr_html_(self) -> str:
        page = html.escape(page_of(self, self.choice, self.model))
        look = 'title="Attention" style="width: 100%; height: 640px; border: 0"'
        return f'<iframe {look} sandbox="allow-scripts" srcdoc="{page}"></iframe>'

    def _repr_png_(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            draw_maps(self.kinds[self.choice.kind], self.choice, path := Path(folder, "maps.png"))
            return path.read_bytes()


def hash_of(suffix: str) -> str:
    """The page's policy allows its own style and script, and nothing else."""
    return f"sha256-{_base64(hashlib.sha256(_file(suffix).encode()).digest())}"


def _file(suffix: str) -> str:
    return resources.files(__package__).joinpath(f"page/attention.{suffix}").read_text("utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
