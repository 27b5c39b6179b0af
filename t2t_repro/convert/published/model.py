"""What every reader gives: a model with its languages and search. What we lack is refused."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.tensors import Tensors
from t2t_repro.data.problem import Problem
from t2t_repro.run.checkpoints import NamedArrays
from t2t_repro.text.mapped import MappedVocabulary

Asked = list[str] | None  # by --languages

# transformers' names for the activations that we have.
ACTIVATIONS = {"relu": "relu", "swish": "swish", "silu": "swish", "gelu": "gelu_erf"}
ACTIVATIONS |= {"gelu_new": "gelu", "gelu_pytorch_tanh": "gelu"}
FIXED_LENGTH = 200  # of a text2text model's output, if it names none

# Each with how a user switches it off. Marian has the first, and transformers the others.
LACKING = {
    "word_penalty": "0",
    "repetition_penalty": "1",
    "encoder_repetition_penalty": "1",
    "encoder_no_repeat_ngram_size": "0",
    "min_new_tokens": "0",
    "num_beam_groups": "1",
    "penalty_alpha": "0",
    "guidance_scale": "1",
    **dict.fromkeys(["forced_bos_token_id", "forced_decoder_ids", "force_words_ids"], "none"),
    **dict.fromkeys(["bad_words_ids", "suppress_tokens", "begin_suppress_tokens"], "none"),
    **dict.fromkeys(["sequence_bias", "exponential_decay_length_penalty", "stop_strings"], "none"),
}


class Offer(NamedTuple):
    """What a run is imported for."""

    vocabulary: MappedVocabulary  # open, if the run is to offer all of its directions
    languages: list[str] = list(Problem.languages)  # noqa: RUF012
    task: str = "translation"


class Published(NamedTuple):
    hparams: HParams
    offer: Offer
    tensors: Tensors
    weights: NamedArrays  # taken from the tensors as they are asked for
    lacking: dict[str, Any]  # settings of its search


def offered(model: str, vocabulary: MappedVocabulary, asked: Asked, prefix: str | None) -> Offer:
    """The direction that is asked for, or the model's only one, or else all of them."""
    directions = vocabulary.directions
    sides = directions.sources, directions.targets
    if asked:
        if not (directions.prompts or all(sides)):
            console.warn(f"{model} does not name its languages, so --languages cannot be checked.")
        languages = directions.chosen(asked, model)
    elif len(directions.prompts) == 1:
        languages = list(*directions.pairs())
    elif directions.prompts or any(len({*side.values()}) > 1 for side in sides):
        if prefix is not None:
            raise UserError(f"--prefix is for one direction of {model}. {directions.advice()}")
        return Offer(vocabulary)
    else:
        both = zip(sides, Problem.languages, strict=True)
        languages = [next(iter(side)) if len(side) == 1 else unnamed for side, unnamed in both]
    return Offer(vocabulary.fixed(languages, vocabulary.source.cut(prefix or "")), languages)


def require(files: Files, settings: Mapping[str, Any], allowed: Mapping[str, Iterable]) -> None:
    """A setting that is absent has the first of its allowed values."""
    for name, values in allowed.items():
        if name in settings and settings[name] not in list(values):
            raise UserError(
                f"{files.name} has {name}={settings[name]!r:.60}, which is not supported. "
                f"Only {' or '.join(map(repr, values))} is."
            )


def transformers_search(
    settings: Mapping[str, Any], unknown_id: int | None, task: str = "translation"
) -> dict[str, Any]:
    """Its limit is a fixed length, and a translation's follows the source here.

    Its lengths count the decoder's start, and ours do not.
    """
    if settings.get("do_sample"):
        console.note("The model asks for sampling. Here that is never a default, so it searches.")
    alpha = settings.get("length_penalty")
    fixed = settings.get("max_new_tokens") or (settings.get("max_length") or FIXED_LENGTH) - 1
    return {
        "beam_size": settings.get("num_beams") or 1,
        "alpha": 1.0 if alpha is None else alpha,
        "length_offset": 0,
        "early_stopping": settings.get("early_stopping") != "never",
        "length_ratio": 2 if task == "translation" else 0,
        "extra_length": 30 if task == "translation" else fixed,
        "min_length": (settings.get("min_length") or 1) - 1,
        "no_repeat_ngram_size": settings.get("no_repeat_ngram_size") or 0,
        "allow_unk": [unknown_id] not in (settings.get("bad_words_ids") or ()),
    }


def lacking_search(settings: Mapping[str, Any], unknown_id: int | None = None) -> dict[str, Any]:
    """Those that would change a translation."""
    never_written = [settings.get("pad_token_id")], [unknown_id]
    banned = [ids for ids in settings.get("bad_words_ids") or () if ids not in never_written]
    values = {**settings, "bad_words_ids": banned}
    return {
        name: value
        for name, off in LACKING.items()
        if (value := values.get(name)) not in (None, [], {}, None if off == "none" else int(off))
    }


def chosen_search(
    model: str, hparams: HParams, lacked: Mapping[str, Any], decode_hparams: str
) -> HParams:
    """With the user's changes to the search, which must switch off all that we lack."""
    given = [part.strip() for part in decode_hparams.split(",") if part.strip()]
    pairs = {part: [side.strip() for side in part.partition("=")[::2]] for part in given}
    for name, value in pairs.values():
        if name in LACKING and value.lower().removesuffix(".0") != LACKING[name]:
            raise UserError(f"the search here has no {name}. Only {name}={LACKING[name]} is taken.")
    named = {name for name, _ in pairs.values()}
    if left := {n: v for n, v in lacked.items() if n not in named}:
        has = ", ".join(f"{name}={value!r:.40}" for name, value in left.items())
        off = ",".join(f"{name}={LACKING[name]}" for name in left)
        raise UserError(
            f"{model} has {has}, which the search here lacks, so translations would differ. "
            f"To import it without that, give --decode_hparams={off}."
        )
    ours = ",".join(part for part, (name, _) in pairs.items() if name not in LACKING)
    search = hparams.decoding().overridden(ours)
    changed = {name: getattr(search, name) for name in search.differences(hparams.decoding())}
    if passing := [name for name in changed if name not in hparams.names()]:
        raise UserError(f"a run does not keep {passing[0]}. Give it when you decode.")
    return hparams.updated(changed)
