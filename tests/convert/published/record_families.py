"""Makes a tiny model of each multilingual family in families/, and records what transformers gives.

Each has its real model's settings but for the sizes, random weights, and a tokeniser in the real
layout. Run it from the root with benchmarks/.venv-transformers/bin/python. Given a folder of our
exports, by family, it checks those against what it recorded.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers
from record import PAIRS, pieces_model
from safetensors.torch import save_file
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART_CODES

ROOT = Path(__file__).with_name("families")
TEXTS = [text for pair in PAIRS for text in pair]
NLLB_CODES = "ace_Arab ace_Latn arb_Arab arb_Latn deu_Latn eng_Latn fra_Latn zho_Hans zho_Hant"
STEPS = 12
FIRST = ["<s>", "<pad>", "</s>", "<unk>"]
SIZES = {"d_model": 8, "encoder_layers": 2, "decoder_layers": 1, "max_position_embeddings": 256}
for stack in ("encoder", "decoder"):
    SIZES |= {f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 12}
T5_SIZES = {"d_model": 8, "d_kv": 6, "d_ff": 12, "num_heads": 2, "num_layers": 1}
T5_SIZES |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
# How transformers is asked for English to German: a prefix, the tokeniser's languages, a tag.
ASKED = {
    "bart": ("", {}, "<s>"),
    "mbart": ("", {"src_lang": "en_XX", "tgt_lang": "de_DE"}, None),
    "mbart50": ("", {"src_lang": "en_XX", "tgt_lang": "de_DE"}, "de_DE"),
    "m2m100": ("", {"src_lang": "en", "tgt_lang": "de"}, "__de__"),
    "nllb": ("", {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}, "deu_Latn"),
    "mt5": ("", {}, None),
    "madlad": ("<2de> ", {}, None),
}


def write(folder, name, content):
    (folder / name).write_text(json.dumps(content, ensure_ascii=False))


def fairseq_pieces(folder):
    content, _, pieces = pieces_model(TEXTS, 90, model_type="bpe")
    (folder / "sentencepiece.bpe.model").write_bytes(content)
    return pieces[3:]


def bart(folder):
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE())
    bpe.pre_tokenizer = (level := tokenizers.pre_tokenizers.ByteLevel)(add_prefix_space=False)
    settings = {"vocab_size": 300, "special_tokens": FIRST, "initial_alphabet": level.alphabet()}
    bpe.train_from_iterator(TEXTS, tokenizers.trainers.BpeTrainer(show_progress=False, **settings))
    bpe.model.save(str(folder))
    search = {"num_beams": 4, "length_penalty": 2.0, "no_repeat_ngram_size": 3, "min_length": 6}
    search |= {"max_length": 14, "early_stopping": True, "forced_bos_token_id": 0}
    config = {"model_type": "bart", "vocab_size": bpe.get_vocab_size(), "scale_embedding": False}
    return config | {"activation_function": "gelu"} | SIZES | IDS, search | {
        "forced_eos_token_id": 2
    }


def mbart(folder):
    """As mbart-large-en-ro, whose decoder starts from its target's tag."""
    count = len(fairseq_pieces(folder)) + 4
    config = {"model_type": "mbart", "vocab_size": count + 26, "scale_embedding": True}
    config |= IDS | {"decoder_start_token_id": count + MBART_CODES.index("de_DE")}
    return config | {"activation_function": "gelu"} | SIZES, {"num_beams": 5}


def mbart50(folder):
    count = len(fairseq_pieces(folder)) + 4
    write(folder, "special_tokens_map.json", {"additional_special_tokens": MBART_CODES})
    config = {"model_type": "mbart", "vocab_size": count + 53, "scale_embedding": True}
    config |= {"activation_function": "relu", "tokenizer_class": "MBart50Tokenizer"}
    return config | SIZES | IDS, {"num_beams": 5, "early_stopping": True}


def m2m100(folder):
    pieces = [*FIRST, *sorted(fairseq_pieces(folder))]
    write(folder, "vocab.json", {piece: number for number, piece in enumerate(pieces)})
    tags = [f"__{code}__" for code in M2M_CODES["m2m100"]]
    write(folder, "special_tokens_map.json", {"additional_special_tokens": tags})
    config = {"model_type": "m2m_100", "vocab_size": len(pieces) + 108, "scale_embedding": True}
    return config | {"activation_function": "relu"} | SIZES | IDS, {"num_beams": 5}


def nllb(folder):
    count, tags = len(fairseq_pieces(folder)) + 4, NLLB_CODES.split()
    settings = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": tags}
    write(folder, "tokenizer_config.json", settings)
    added = {
        str(count + n): {"content": tag, "special": True} for n, tag in enumerate([*tags, "<mask>"])
    }
    write(folder, "tokenizer_config.json", settings | {"added_tokens_decoder": added})
    (folder / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\nA stand-in for a card.\n")
    config = {"model_type": "m2m_100", "vocab_size": count + len(tags) + 3, "scale_embedding": True}
    return config | {"activation_function": "relu"} | SIZES | IDS, {}


def mt5(folder):
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "byte_fallback": True}
    content, _, pieces = pieces_model(TEXTS, 330, user_defined_symbols=["▁<extra_id_0>"], **ids)
    (folder / "spiece.model").write_bytes(content)
    write(folder, "tokenizer_config.json", {"extra_ids": 0, "tokenizer_class": "T5Tokenizer"})
    ids = {"decoder_start_token_id": 0, "pad_token_id": 0, "eos_token_id": 1}
    return {"model_type": "mt5", "vocab_size": len(pieces) + 3} | T5_SIZES | ids, {}


def madlad(folder):
    tags = ["<2de>", "<2en>", "<2fr>", "<2zh>", "<2zh_Hant>", "<2translate>", "<2CA>"]
    content, _, pieces = pieces_model(TEXTS, 80, user_defined_symbols=tags)
    (folder / "spiece.model").write_bytes(content)
    write(folder, "tokenizer_config.json", {"extra_ids": 0, "pad_token": "<s>"})
    ids = {"decoder_start_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    return {"model_type": "t5", "vocab_size": len(pieces)} | T5_SIZES | ids, {}


def make(family):
    (folder := ROOT / family.__name__).mkdir(parents=True)
    config, search = family(folder)
    write(folder, "config.json", config)
    ids = {name: value for name, value in config.items() if name in IDS}
    write(folder, "generation_config.json", ids | search)
    model = transformers.AutoModelForSeq2SeqLM.from_config(
        transformers.AutoConfig.from_pretrained(folder)
    )
    if "d_ff" in config:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    rng = np.random.default_rng(1)
    for name, weight in (tensors := model.state_dict()).items():
        is_scale = name.endswith("weight") and "norm" in name
        weight.copy_(torch.tensor(rng.normal(is_scale, 0.5, weight.shape)))
    if "final_logits_bias" in tensors:  # so that searches end
        tensors["final_logits_bias"][0, 2] += 2
    once = {tensor.data_ptr(): name for name, tensor in reversed(tensors.items())}
    save_file(
        {n: tensors[n] for n in once.values()}, folder / "model.safetensors", {"format": "pt"}
    )
    torch.save(tensors, folder / "zip.bin")
    torch.save(tensors, folder / "older.bin", _use_new_zipfile_serialization=False)
    np.savez_compressed(folder / "expected.npz", **results(folder, family.__name__))


def results(folder, family):
    prefix, languages, tag = ASKED[family]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **languages)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    found, config = {}, model.config
    search = {"bad_words_ids": [[config.pad_token_id]], "forced_eos_token_id": None}
    search |= {"max_new_tokens": STEPS, "min_new_tokens": 1 + bool(tag), "min_length": 0}
    search |= {"forced_bos_token_id": tag and tokenizer.convert_tokens_to_ids(tag), "num_beams": 1}
    for number, (source, target) in enumerate(PAIRS[:3]):
        batch = tokenizer(prefix + source, text_target=target, return_tensors="pt")
        labels = batch.labels[:, : -1 if family == "mbart" else None]  # its tag comes last
        inputs = torch.nn.functional.pad(
            labels[:, :-1], (1, 0), value=config.decoder_start_token_id
        )
        found[f"source_{number}"], found[f"target_{number}"] = batch.input_ids[0], labels[0]
        found[f"logits_{number}"] = model(batch.input_ids, decoder_input_ids=inputs).logits[0, -3:]
        found[f"greedy_{number}"] = model.generate(batch.input_ids, **search)[0, 1:]
        if family == "bart":
            found[f"beam_{number}"] = model.generate(batch.input_ids, bad_words_ids=[[1]])[0, 1:]
    return {name: tensor.numpy() for name, tensor in found.items()}


def awkward_files():
    """Views of one storage, every float type, a parameter, and a newer pickle protocol."""
    whole = torch.arange(24, dtype=torch.float32).reshape(4, 6)
    tensors = {"whole": whole, "turned": whole.T, "inner": whole[1:3, 1::2], "one": whole[2, 3]}
    tensors |= {"half": whole.half(), "brain": whole.bfloat16(), "double": whole.double()}
    tensors |= {"parameter": torch.nn.Parameter(whole + 1), "none": whole[:0]}
    torch.save(tensors, ROOT / "views_zip.bin", pickle_protocol=4)
    torch.save(tensors, ROOT / "views_older.bin", _use_new_zipfile_serialization=False)


def check(exports):
    for family in ASKED:
        expected = np.load(ROOT / family / "expected.npz")
        with tempfile.TemporaryDirectory() as again:
            transformers.AutoModelForSeq2SeqLM.from_pretrained(exports / family).save_pretrained(
                again
            )
            transformers.AutoTokenizer.from_pretrained(exports / family).save_pretrained(again)
            for folder in (exports / family, again):
                for name, found in results(folder, family).items():
                    np.testing.assert_allclose(
                        found, expected[name], atol=2e-5, err_msg=f"{family} {name}"
                    )
        print(f"{family}: the export gives the same, also when it is saved again.")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if sys.argv[1:]:
        check(Path(sys.argv[1]))
    else:
        shutil.rmtree(ROOT, ignore_errors=True)
        for family in (bart, mbart, mbart50, m2m100, nllb, mt5, madlad):
            make(family)
        awkward_files()
