"""The paper's Table 3, as data. The registered sets and t2t-ablate both come from here."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from t2t_repro.base.errors import UserError, unknown_name
from t2t_repro.config import HParams

DROPOUT = "layer_prepostprocess_dropout"
CHANNELS = ("attention_key_channels", "attention_value_channels")

BIG = {"hidden_size": 1024, "filter_size": 4096, "num_heads": 16, DROPOUT: 0.3}


@dataclasses.dataclass(frozen=True)
class Row:
    """The figures are the paper's: English-German newstest2013, with no averaging."""

    group: str
    name: str
    changes: dict[str, Any]  # to the base model
    perplexity: float
    bleu: float
    millions: int | None = None  # of parameters, where they are printed

    def applied_to(self, hparams: HParams) -> HParams:
        """Each number changes in the proportion in which it does in the paper."""
        changes = dict(self.changes)
        if "hidden_size" in changes:  # d_k and d_v follow d_model, also where a set spells them out
            changes |= {name: changes["hidden_size"] for name in CHANNELS if getattr(hparams, name)}
        for name, value in changes.items():
            if not isinstance(value, str):
                scaled = _value(hparams, name) * value / _value(HParams(), name)
                changes[name] = max(round(scaled), 1) if type(value) is int else round(scaled, 6)
        if "num_hidden_layers" in changes:  # and so does a stack's own depth
            ratio = self.changes["num_hidden_layers"] / HParams.num_hidden_layers
            for name in ("num_encoder_layers", "num_decoder_layers"):
                changes[name] = (depth := getattr(hparams, name)) and max(round(depth * ratio), 1)
        try:
            return hparams.updated(changes)
        except UserError as error:
            raise UserError(f"the row {self.name} does not fit this set: {error}") from None


ROWS = (
    Row("base", "base", {}, 4.92, 25.8, 65),
    Row("A", "heads_1", {"num_heads": 1}, 5.29, 24.9),
    Row("A", "heads_4", {"num_heads": 4}, 5.00, 25.5),
    Row("A", "heads_16", {"num_heads": 16}, 4.91, 25.8),
    Row("A", "heads_32", {"num_heads": 32}, 5.01, 25.4),
    Row("B", "keys_16", {"attention_key_channels": 8 * 16}, 5.16, 25.1, 58),
    Row("B", "keys_32", {"attention_key_channels": 8 * 32}, 5.01, 25.4, 60),
    Row("C", "layers_2", {"num_hidden_layers": 2}, 6.11, 23.7, 36),
    Row("C", "layers_4", {"num_hidden_layers": 4}, 5.19, 25.3, 50),
    Row("C", "layers_8", {"num_hidden_layers": 8}, 4.88, 25.5, 80),
    Row("C", "hidden_256", {"hidden_size": 256}, 5.75, 24.5, 28),
    Row("C", "hidden_1024", {"hidden_size": 1024}, 4.66, 26.0, 168),
    Row("C", "filter_1024", {"filter_size": 1024}, 5.12, 25.4, 53),
    Row("C", "filter_4096", {"filter_size": 4096}, 4.75, 26.2, 90),
    Row("D", "dropout_0", {DROPOUT: 0.0}, 5.77, 24.6),
    Row("D", "dropout_02", {DROPOUT: 0.2}, 4.95, 25.5),
    Row("D", "smoothing_0", {"label_smoothing": 0.0}, 4.67, 25.3),
    Row("D", "smoothing_02", {"label_smoothing": 0.2}, 5.47, 25.7),
    Row("E", "learned_positions", {"pos": "learned"}, 4.92, 25.7),
    Row("big", "big", {**BIG, "train_steps": 300_000}, 4.33, 26.4, 213),
)
BASE = ROWS[0]


def choose_rows(names: Iterable[str]) -> list[Row]:
    """By name, by group, or `all`, in the paper's order. Base is always among them."""
    chosen = {BASE.name}
    for name in names:
        rows = [r.name for r in ROWS if name.lower() in (r.name, r.group.lower(), "all")]
        if not rows:
            raise unknown_name("row", name, {"all", *(n for r in ROWS for n in (r.group, r.name))})
        chosen.update(rows)
    return [row for row in ROWS if row.name in chosen]


def _value(hparams: HParams, name: str) -> float:
    return getattr(hparams, name) or hparams.hidden_size * (name in CHANNELS)
