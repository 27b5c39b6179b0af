"""The original's hparams and sets as ours. What we do not implement is refused by name."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError, reporting_user_code, unknown_name
from t2t_repro.base.settings import parse_value
from t2t_repro.config import HParams
from t2t_repro.convert.tensor2tensor.values import (
    BASE,
    FIXED_IN_THE_MODEL,
    FIXED_IN_TRAINING,
    SAME,
    SETS,
    Values,
    is_unused,
)

NORM_POSITIONS = {("n", "da"): "pre", ("none", "dan"): "post", ("", "dan"): "post"}
FROM_THE_COMMANDS = {
    "train_steps": 250_000,
    "checkpoint_steps": 1000,
    "average_checkpoints": 1,
    "extra_length": 100,
}


def convert(changes: Values, for_training: bool = True) -> HParams:
    """`changes` are to the original's transformer_base."""
    values = BASE | {name: checked(name, value) for name, value in changes.items()}
    hparams = HParams().updated({name: values[name] for name in SAME} | _model(values))
    try:
        recipe = _recipe(values)
    except _Unsupported as error:
        if for_training:
            raise
        console.warn(f"{error} Decoding is exact, but further training would be by our recipe.")
        recipe = _recipe(BASE | {"hidden_size": values["hidden_size"]})
    return hparams.updated(recipe | FROM_THE_COMMANDS)


def with_overrides(changes: Values, overrides: str) -> tuple[Values, list[str]]:
    """Applies --hparams in the original's meaning. Also returns the items that only we have."""
    given, ours = {}, []
    for item in filter(str.strip, overrides.split(",")):
        name, equals, text = (part.strip() for part in item.partition("="))
        if not equals or (name in HParams.__dataclass_fields__ and name not in BASE):
            ours.append(item)
        elif name in BASE or name in changes or is_unused(name):
            usual = BASE.get(name)
            is_number = isinstance(usual, int | float)
            given[name] = _number(name, text, usual) if is_number else text
        else:
            raise unknown_name("hparam", name, {*BASE, *HParams.__dataclass_fields__})
    warn_of_no_effect(given, BASE | changes | given)
    return changes | given, ours


def _number(name: str, text: str, usual: object) -> Any:
    """The original lets one that is usually whole have a fraction, and any be None."""
    return parse_value(name, text, bool if isinstance(usual, bool) else type(usual) | float | None)


def warn_of_no_effect(given: Values, values: Values) -> None:
    by_constant = values["learning_rate_schedule"] != "legacy"
    idle, active = ("learning_rate", "learning_rate_constant")[:: 1 if by_constant else -1]
    if idle in given:
        console.warn(
            f"{idle} has no effect under this schedule, as in tensor2tensor. Set {active}."
        )
    if names := [name for name in given if name not in BASE]:
        console.warn(f"these hparams have no effect: {', '.join(names):.300}.")


class _Unsupported(UserError):
    def __init__(self, values: Values, *names: str) -> None:
        settings = ", ".join(f"{name}={values[name]!s:.60}" for name in names)
        super().__init__(f"tensor2tensor's {settings} is not implemented here.")


def _model(values: Values) -> Values:
    _require(values, FIXED_IN_THE_MODEL | {"pos": "timing"})
    sequences = "layer_preprocess_sequence", "layer_postprocess_sequence"
    if not (norm := NORM_POSITIONS.get((values[sequences[0]], values[sequences[1]]))):
        raise _Unsupported(values, *sequences)
    depths = "num_encoder_layers", "num_decoder_layers"
    encoder, decoder = (values[name] or values["num_hidden_layers"] for name in depths)
    if encoder != decoder:
        raise _Unsupported(values, *depths)
    if values["shared_embedding"] and not values["shared_embedding_and_softmax_weights"]:
        raise _Unsupported(values, "shared_embedding", "shared_embedding_and_softmax_weights")
    max_length = values["max_length"] or values["batch_size"]
    return {
        "num_hidden_layers": encoder,
        "norm_position": norm,
        "pos": "timing",
        "max_length": max_length,
        "batch_size": max(values["batch_size"], max_length),
    }


def _recipe(values: Values) -> Values:
    _require(values, FIXED_IN_TRAINING)
    optimizer = values["optimizer"].lower().replace("_", "")
    if optimizer not in ("adam", "multistepadam"):
        raise _Unsupported(values, "optimizer")
    # It would count a step for each batch, and we count updates.
    if values["optimizer_multistep_accumulate_steps"] > 1:
        raise _Unsupported(values, "optimizer_multistep_accumulate_steps")
    return {
        "tokens_per_update": values["batch_size"],
        "tokens_per_bucket": math.ceil(values["batch_size"] / 2),  # fits, with its padding
        "update_scales_with_replicas": True,
        "learning_rate": _peak_rate(values),
    }


def _peak_rate(values: Values) -> float:
    """Each schedule that we take rises in a line and falls as 1/√step, so its peak defines it."""
    peak, width = values["learning_rate_warmup_steps"] ** -0.5, values["hidden_size"] ** -0.5
    if values["learning_rate_schedule"] == "legacy":
        _require(values, {"learning_rate_decay_scheme": "noam"})
        return 10 * values["learning_rate"] * width * peak
    factors = {"constant": values["learning_rate_constant"], "rsqrt_hidden_size": width}
    names = [name.strip() for name in values["learning_rate_schedule"].split("*")]
    if sorted(name for name in names if name not in factors) != ["linear_warmup", "rsqrt_decay"]:
        raise _Unsupported(values, "learning_rate_schedule")
    return peak * math.prod(factors.get(name, 1) for name in names)


def _require(values: Values, fixed: Values) -> None:
    if names := [name for name, value in fixed.items() if (values[name] or 0) != (value or 0)]:
        raise _Unsupported(values, *names)


def checked(name: str, value: object) -> object:
    usual = BASE.get(name)
    if type(usual) is int and isinstance(value, float) and value.is_integer():
        return int(value)
    kind = (int, float) if isinstance(usual, float) else type(usual)
    if isinstance(usual, int | float | str) and usual != "" and not isinstance(value, kind):
        raise UserError(f"hparam {name} must be like {usual!r}, not {value!r:.60}.")
    return value


class OriginalSet:
    def __init__(self, name: str, summary: str | None, changes: Callable[[], Values]) -> None:
        self.__name__, self.__doc__, self.changes = name, summary, changes

    def __call__(self) -> HParams:
        return convert(self.changes())


def changes_of(name: str, in_original_meaning: bool = False) -> Values | None:
    """None for a set of ours. `transformer_base` and the like are, unless the model is original."""
    if in_original_meaning and name in SETS:
        return dict(SETS[name])
    if not isinstance(function := registry.hparams_set(name), OriginalSet):
        return None
    with reporting_user_code(f"hparams set {name}"):
        return function.changes()


class Overrides(NamedTuple):
    text: str  # in our terms
    base: HParams | None = None  # what they change, if the set is another toolkit's
    original: dict[str, Any] | None = None  # that set with the changes, for the run to keep


def read_overrides(text: str, original: Values | None, frequency: int | None = None) -> Overrides:
    """--hparams, for a set that has `original` changes if it is in tensor2tensor's terms."""
    if original is None:
        return Overrides(text)
    changed, ours = with_overrides(original, text)
    before, after = convert(original), convert(changed)
    items = [after.spelt(before.differences(after)), *ours]
    if frequency:  # of evaluations, which in tensor2tensor is that of checkpoints
        items.insert(0, f"checkpoint_steps={frequency}")
    return Overrides(",".join(items), before, changed)
