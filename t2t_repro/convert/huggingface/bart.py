"""transformers' BART, mBART, mBART-50, M2M100 and NLLB-200, in and out."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.huggingface import weights
from t2t_repro.convert.huggingface.weights import EXPORTED_ACTIVATIONS, Converted, Weights
from t2t_repro.convert.published import model, numbering
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.model import ACTIVATIONS, Asked, Offer, Published
from t2t_repro.convert.published.numbering import END, PAD, TOKENIZER, Numbering
from t2t_repro.convert.published.tensors import Link, Tensors
from t2t_repro.run.weights import STACKS, weight_shapes
from t2t_repro.text.directions import Directions
from t2t_repro.text.mapped import UNKNOWN, MappedSide, MappedVocabulary
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID, Vocabulary


class Family(NamedTuple):
    architecture: str
    hparams: dict[str, Any]
    defaults: dict[str, Any]  # of its config


NAME = "BART"
LEARNED = {"pos": "learned", "embedding_norm": True, "softmax_bias": True}
SINUSOIDS = {"pos": "timing", "embedding_norm": False, "softmax_bias": False}
GELU = {"activation_function": "gelu", "scale_embedding": False}
FAMILIES = {
    "bart": Family("BartForConditionalGeneration", LEARNED | {"norm_position": "post"}, GELU),
    "mbart": Family("MBartForConditionalGeneration", LEARNED | {"norm_position": "pre"}, GELU),
    "m2m_100": Family(
        "M2M100ForConditionalGeneration",
        SINUSOIDS | {"norm_position": "pre"},
        {"activation_function": "relu", "scale_embedding": True},
    ),
}
ARCHITECTURE = {"attention_bias": True, "position_offset": 2, "norm_epsilon": 1e-5}
ARCHITECTURE |= {"shared_embedding_and_softmax_weights": True, "gated_ffn": False}
POSITIONS = 1024

BEGIN = "<s>"
FIRST = [BEGIN, PAD, END, UNKNOWN]  # in their order
PIECES = "sentencepiece.bpe.model"
TAG = re.compile(r"__([a-z]{2,3})__|([a-z]{2})_[A-Z]{2}|([a-z]{3}_[A-Z][a-z]{3})")
# mBART's files need not list its tags. mBART-25 has the first so many.
MBART_TAGS = """ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR
lt_LT lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL
hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH
tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI"""
MBART_25 = 25


def links(hparams: HParams) -> Iterator[Link]:
    yield from weights.marian_links(hparams)
    norms = {"inputs/norm": "layernorm_embedding"} if hparams.embedding_norm else {}
    norms |= {"norm": "layer_norm"} if hparams.norm_position == "pre" else {}
    for stack in STACKS:
        for ours, theirs in norms.items():
            yield Link(f"{stack}/{ours}/scale", [f"model.{stack}.{theirs}.weight"])
            yield Link(f"{stack}/{ours}/bias", [f"model.{stack}.{theirs}.bias"])


def read(files: Files, asked: Asked, prefix: str | None) -> Published:
    family = FAMILIES[(config := files.json("config.json"))["model_type"]]
    config = family.defaults | config
    alike = {f"decoder_{n}": [config[f"encoder_{n}"]] for n in ("attention_heads", "ffn_dim")}
    ids = {"pad_token_id": [FIRST.index(PAD)], "eos_token_id": [FIRST.index(END)]}
    model.require(files, config, {"activation_function": ACTIVATIONS, **alike, **ids})
    generation = config | files.json("generation_config.json", optional=True)
    order, side = _pieces(files, config)
    offer, starting = _offer(files, side, generation, asked, prefix)
    positions = config.get("max_position_embeddings", POSITIONS)
    unknown = FIRST.index(UNKNOWN)
    hparams = HParams().updated(
        {
            "hidden_size": config["d_model"],
            "filter_size": config["encoder_ffn_dim"],
            "num_heads": config["encoder_attention_heads"],
            **{f"num_{stack}_layers": config[f"{stack}_layers"] for stack in STACKS},
            "activation": ACTIVATIONS[config["activation_function"]],
            "scale_embedding": config["scale_embedding"],
            **({"max_length": positions} if family.hparams["pos"] == "learned" else {}),
            "batch_size": max(HParams.batch_size, positions),
            **model.transformers_search(generation, unknown, offer.task),
            **ARCHITECTURE | family.hparams | starting,
        }
    )
    model.require(files, config, {"tie_word_embeddings": [True]})
    tensors = Tensors.of_transformers(files, "model.")
    lacking = model.lacking_search(generation | {"forced_bos_token_id": None}, unknown)
    return Published(hparams, offer, tensors, _weights(tensors, hparams, order), lacking)


def tags_of(files: Files) -> dict[str, int]:
    """The languages' tags, with their ids. It is -1 where the files give only their order."""
    settings = files.json("tokenizer_config.json", optional=True)
    lists = files.json("special_tokens_map.json", optional=True)
    lists |= {name: value for name, value in settings.items() if value}
    listed = lists.get("additional_special_tokens") or lists.get("extra_special_tokens") or []
    found = {(tag["content"] if isinstance(tag, dict) else tag): -1 for tag in listed}
    found |= {t["content"]: int(n) for n, t in settings.get("added_tokens_decoder", {}).items()}
    found |= files.json("added_tokens.json", optional=True)
    if not found or -1 in found.values():
        found |= numbering.tokenizer_ids(files) if files.find(TOKENIZER) else {}
    return {tag: number for tag, number in found.items() if TAG.fullmatch(tag)}


def language_of(tag: str) -> str:
    match = TAG.fullmatch(tag)
    return match[match.lastindex or 0] if match else tag


def _pieces(files: Files, config: dict[str, Any]) -> tuple[Numbering, MappedSide]:
    rows, kind, content = config["vocab_size"], config["model_type"], b""
    tags = {} if kind == "bart" else tags_of(files)
    if kind != "bart" and (files.find(PIECES) or not files.find(TOKENIZER)):
        file, pieces = PIECES, [*FIRST, *numbering.sentencepiece_pieces(files, PIECES)[3:]]
        ids = files.json("vocab.json", optional=True) or {p: n for n, p in enumerate(pieces)}
        if not tags and kind == "mbart":  # they end before <mask>
            tags = dict.fromkeys(MBART_TAGS.split()[: max(rows - len(ids) - 1, 0)], -1)
        after = enumerate(tags.items(), len(ids))
        ids |= {tag: place if number < 0 else number for place, (tag, number) in after}
    elif files.find(file := TOKENIZER):
        ids = numbering.tokenizer_ids(files)
    else:
        ids, content = files.json("vocab.json"), _byte_pairs(files)
    if [ids.get(piece) for piece in FIRST] != [0, 1, 2, 3] or (kind != "bart" and not tags):
        raise UserError(f"the tokeniser's files of {files.name} are not those of a {kind} model.")
    order = Numbering(files, file, numbering.filled(ids, rows), rows, rows)
    return order, order.side(file, sorted(tags, key=ids.__getitem__), content)


def _byte_pairs(files: Files) -> bytes:
    """A tokenizer.json of the two files that older folders have in its place."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

    paths = [str(files.path(name)) for name in ("vocab.json", "merges.txt")]
    with files.reading("merges.txt", Exception):  # it raises no narrower kind
        tokenizer = Tokenizer(models.BPE.from_file(*paths))
    spaced = files.json("tokenizer_config.json", optional=True).get("add_prefix_space", False)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=spaced)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.RobertaProcessing((END, 2), (BEGIN, 0))
    return tokenizer.to_str().encode()


def _offer(
    files: Files, side: MappedSide, generation: dict[str, Any], asked: Asked, prefix: str | None
) -> tuple[Offer, dict[str, Any]]:
    """With the hparams that say how a source ends and the decoder starts."""

    def piece(setting: str) -> str | None:
        number = generation.get(setting)
        return None if number is None else [*FIRST, *side.pieces()[len(FIRST) :]][number]

    forced, start = piece("forced_bos_token_id"), piece("decoder_start_token_id")
    settings = files.json("tokenizer_config.json", optional=True)
    tags = {language_of(tag): tag for tag in side.tags}
    if not tags:
        model.require(files, generation, {"decoder_start_token_id": [FIRST.index(END)]})
        forced = forced or (BEGIN if generation.get("force_bos_token_to_be_generated") else None)
        vocabulary = MappedVocabulary.of(side, side).changed(
            prefix=[BEGIN, *side.cut(prefix or "")], forced=[forced] if forced else []
        )
        offer = Offer(vocabulary, asked) if asked else Offer(vocabulary, task="text2text")
        return offer, {"start_id": EOS_ID}
    if generation["model_type"] == "mbart" and len(tags) == MBART_25:
        if not asked and start not in side.tags:
            raise UserError(f"{files.name} can be imported for one direction. Give --languages.")
        asked = asked or [language_of(settings.get("src_lang") or "en"), language_of(start or "")]
        _, target = Directions(sources=tags, targets=tags).chosen(asked, files.name)
        directions = Directions(sources=tags, targets={target: ""})
        starting = {"start_id": side.ids[tags[target]], "source_tag_last": True}
    else:
        model.require(files, generation, {"decoder_start_token_id": [FIRST.index(END)]})
        targets = {language_of(forced): forced} if forced and forced in side.tags else tags
        directions = Directions(sources=tags, targets=targets, forced=True)
        starting = {"start_id": EOS_ID, "source_tag_last": bool(settings.get("legacy_behaviour"))}
    vocabulary = MappedVocabulary.of(side, side, directions)
    return model.offered(files.name, vocabulary, asked, prefix), starting


def _weights(
    tensors: Tensors, hparams: HParams, order: Numbering
) -> Iterator[tuple[str, np.ndarray]]:
    shapes = weight_shapes(hparams, order.rows)
    copies = [f"model.{stack}.embed_tokens.weight" for stack in STACKS]
    table = tensors.first_of("model.shared.weight", *copies, "lm_head.weight")
    yield "embedding/table", order.reordered(tensors.take(table, *shapes["embedding/table"]))
    bias = np.zeros(order.rows, np.float32)
    if "final_logits_bias" in tensors:
        bias = order.reordered(tensors.take("final_logits_bias", 1, order.rows)[0])
    if hparams.softmax_bias:
        yield "embedding/bias", bias
    elif bias.any():
        raise UserError("this model has a final_logits_bias, for which M2M100 has no place.")
    for stack in STACKS:
        tensors.ignore(*(f"model.{stack}.{n}" for n in ("version", "embed_positions.weights")))
        if shape := shapes.get(ours := f"{stack}/positions/table"):
            yield ours, tensors.take(f"model.{stack}.embed_positions.weight", *shape)
    yield from tensors.linked(links(hparams), shapes)


def misfits(hparams: HParams) -> list[str]:
    own = ARCHITECTURE | FAMILIES[_kind(hparams)].hparams
    allowed: dict[str, Any] = {name: [value] for name, value in own.items()}
    allowed |= {name: [False, True] for name in ("scale_embedding", "source_tag_last")}
    allowed |= {"start_id": range(EOS_ID, 2**31), "norm_type": ["layer"]}
    allowed |= {f"attention_{x}_channels": [0, hparams.hidden_size] for x in ("key", "value")}
    return weights.misfits(hparams, allowed | {"use_target_space_embedding": [False]})


def _kind(hparams: HParams) -> str:
    pre_norm = "mbart" if hparams.embedding_norm else "m2m_100"
    return "bart" if hparams.norm_position == "post" else pre_norm


def convert(read: Weights, vocabulary: Vocabulary, languages: list[str]) -> Converted:
    if not isinstance(vocabulary, MappedVocabulary) or vocabulary.pieces()[3] != BEGIN:
        raise UserError("transformers' BART needs the vocabulary of a model of that family.")
    hparams, order = read.hparams, [3, PAD_ID, EOS_ID, UNKNOWN_ID, *range(4, read.vocab_size)]
    tensors = read.linked(links(hparams))
    tensors["model.shared.weight"] = read("embedding/table")[order]
    if hparams.pos == "learned":
        tensors["final_logits_bias"] = read("embedding/bias")[None, order]
        for stack in STACKS:
            tensors[f"model.{stack}.embed_positions.weight"] = read(f"{stack}/positions/table")
    config = {
        "model_type": (kind := _kind(hparams)),
        "architectures": [FAMILIES[kind].architecture],
        "d_model": hparams.hidden_size,
        **{f"{stack}_layers": hparams.layers(stack) for stack in STACKS},
        **{f"{stack}_attention_heads": hparams.num_heads for stack in STACKS},
        **{f"{stack}_ffn_dim": hparams.filter_size for stack in STACKS},
        "activation_function": EXPORTED_ACTIVATIONS[hparams.activation],
        "scale_embedding": hparams.scale_embedding,
        "max_position_embeddings": hparams.max_length if hparams.pos == "learned" else POSITIONS,
        "dropout": hparams.layer_prepostprocess_dropout,
        "bos_token_id": 0,
    }
    return Converted(config, tensors, order, _tokenizer(vocabulary, hparams, languages))


def _tokenizer(vocabulary: MappedVocabulary, hparams: HParams, languages: list[str]) -> dict:
    side, kind = vocabulary.source, _kind(hparams)
    names = {"bart": "Bart", "mbart": "MBart" if hparams.source_tag_last else "MBart50"}
    name = names.get(kind) or ("M2M100" if next(iter(side.tags)).startswith("__") else "Nllb")
    settings: dict[str, Any] = {"tokenizer_class": f"{name}Tokenizer"}
    if side.tags:
        settings["additional_special_tokens"] = list(side.tags)
        added = {str(side.ids[tag]): {"content": tag, "special": True} for tag in side.tags}
        settings["added_tokens_decoder"] = added
        spelt = {language_of(t): language_of(t) if name == "M2M100" else t for t in side.tags}
        both = zip(("src_lang", "tgt_lang"), languages, strict=True)
        settings |= {key: spelt[language] for key, language in both if language in spelt}
    if name == "Nllb":
        settings["legacy_behaviour"] = hparams.source_tag_last
    files: dict = {PIECES if side.cutter == "sentencepiece" else TOKENIZER: side.model}
    if name == "M2M100":
        pieces = [*FIRST, *side.pieces()[len(FIRST) : min(map(side.ids.get, side.tags))]]
        files["vocab.json"] = {piece: number for number, piece in enumerate(pieces)}
    return files | {"tokenizer_config.json": settings}
