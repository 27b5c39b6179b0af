"""What every reader gives: a model with its languages and search. What we lack is refused."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.published.files import Files, Tensors
from t2t_repro.data.problem import Problem
from t2t_repro.run.checkpoints import NamedArrays
from t2t_repro.text.languages import is_language, language_code
from t2t_repro.text.vocabulary_kinds import MappedVocabulary, target_tags

Asked = list[str] | None  # by --languages
SAME = {"tgl": "tl", "fil": "tl", "hbs": "sh", "nb": "no", "nn": "no"}

# transformers' names for the activations that we have. Its "gelu" is the form with erf.
ACTIVATIONS = {"relu": "relu", "swish": "swish", "silu": "swish"}
ACTIVATIONS |= {"gelu_new": "gelu", "gelu_pytorch_tanh": "gelu"}

# Each with how a user switches it off. Marian has the first, and transformers the others.
LACKING = {
    "word_penalty": "0",
    "repetition_penalty": "1",
    "encoder_repetition_penalty": "1",
    "encoder_no_repeat_ngram_size": "0",
    "min_length": "0",
    "min_new_tokens": "0",
    "num_beam_groups": "1",
    "penalty_alpha": "0",
    "guidance_scale": "1",
    **dict.fromkeys(["forced_bos_token_id", "forced_decoder_ids", "force_words_ids"], "none"),
    **dict.fromkeys(["bad_words_ids", "suppress_tokens", "begin_suppress_tokens"], "none"),
    **dict.fromkeys(["sequence_bias", "exponential_decay_length_penalty", "stop_strings"], "none"),
}


def tagged(
    model: str, asked: Asked, known: list[list[str]], pieces: Iterable[str]
) -> tuple[list[str], list[str]]:
    """The languages and the prefix. `known` has those of each side that the model names."""
    tags = target_tags(pieces)
    known = [known[0], list(tags) or known[1]]
    if not asked:
        if len(known[1]) > 1 and tags:
            raise UserError(f"{model} writes {_listed(known[1])}. Choose, as --languages=en,de.")
        asked = [
            own[0] if len(own) == 1 else unnamed
            for own, unnamed in zip(known, Problem.languages, strict=True)
        ]
    elif not all(known):
        console.warn(f"{model} does not name its languages, so --languages cannot be checked.")
    source = _among(model, "read", asked[0], known[0])
    target = _among(model, "write", asked[1], known[1], exactly=bool(tags))
    return [source, target], [tags[target]] if tags else []


def is_single(name: str) -> bool:
    return name.isalpha() and name != "mul" and is_language(name)


def t5_translations(tasks: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    matches = (re.fullmatch(r"translation_(.+?)_to_(.+)", name) for name in tasks)
    return {(match[1], match[2]): tasks[match[0]] for match in matches if match}


def t5_task(
    model: str, asked: Asked, tasks: Mapping[str, Any], prefix: str | None
) -> tuple[list[str], dict[str, Any]]:
    """The languages, and their entry in `task_specific_params`."""
    pairs = t5_translations(tasks)
    if not asked and len(pairs) == 1:
        asked = list(*pairs)
    choices = " or ".join(f"--languages={source},{target}" for source, target in pairs)
    if not asked:
        raise UserError(f"{model} needs to be told what to do. Give {choices or '--languages'}.")
    source, target = map(language_code, asked)
    task = pairs.get((source, target), {}) | ({} if prefix is None else {"prefix": prefix})
    if task:
        return [source, target], task
    if pairs or not (is_language(source) and is_language(target)):
        advice = f"Give {choices}." if pairs else "Give two codes, as en,de."
        raise UserError(
            f"{model} lists no task from {asked[0]} to {asked[1]}. {advice} "
            "If it has learned one, give its --prefix."
        )
    from babel import Locale

    prefix = "translate {} to {}: ".format(*map(Locale("en").languages.get, (source, target)))
    console.warn(f"{model} lists no translation task. It will be asked with {prefix!r}.")
    return [source, target], {"prefix": prefix}


def _among(model: str, verb: str, name: str, known: list[str], exactly: bool = False) -> str:
    if not known or name in known or (name in Problem.languages and not exactly):
        return name
    alike = [other for other in known if _code(other) == _code(name)]
    if len(alike) == 1 or (alike and not exactly):
        return alike[0]
    if alike:
        raise UserError(f"--languages: for {name}, {model} has {_listed(alike)}. Give one of them.")
    raise UserError(f"--languages: {model} does not {verb} {name}. It {verb}s {_listed(known)}.")


def _code(name: str) -> str:
    return SAME.get(code := language_code(name), code)


def _listed(names: list[str]) -> str:
    return ", ".join(sorted(names)[:60]) + ", …" * (len(names) > 60)


class Published(NamedTuple):
    hparams: HParams
    vocabulary: MappedVocabulary
    languages: list[str]
    tensors: Tensors
    weights: NamedArrays  # taken from the tensors as they are asked for
    lacking: dict[str, Any]  # settings of its search
    prompts: dict[str, str]  # by pair of languages, as "en,de"


def require(files: Files, settings: Mapping[str, Any], allowed: Mapping[str, Iterable]) -> None:
    """A setting that is absent has the first of its allowed values."""
    for name, values in allowed.items():
        if name in settings and settings[name] not in list(values):
            raise UserError(
                f"{files.name} has {name}={settings[name]!r:.60}, which is not supported. "
                f"Only {' or '.join(map(repr, values))} is."
            )


def transformers_search(settings: Mapping[str, Any], unknown_id: int | None) -> dict[str, Any]:
    """Its limit is a fixed length, and ours follows the source."""
    if settings.get("do_sample"):
        console.note("The model asks for sampling. Here that is never a default, so it searches.")
    alpha = settings.get("length_penalty")
    return {
        "beam_size": settings.get("num_beams") or 1,
        "alpha": 1.0 if alpha is None else alpha,
        "length_offset": 0,
        "early_stopping": settings.get("early_stopping") != "never",
        "length_ratio": 2,
        "extra_length": 30,
        "no_repeat_ngram_size": settings.get("no_repeat_ngram_size") or 0,
        "allow_unk": [unknown_id] not in (settings.get("bad_words_ids") or ()),
    }


def lacking_search(settings: Mapping[str, Any], unknown_id: int | None = None) -> dict[str, Any]:
    """Those that would change a translation."""
    never_written = [settings.get("pad_token_id")], [unknown_id]
    banned = [ids for ids in settings.get("bad_words_ids") or () if ids not in never_written]
    values = {**settings, "bad_words_ids": banned}
    if values.get("min_length") == 1:  # it counts the decoder's start
        del values["min_length"]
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
