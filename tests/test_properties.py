"""The parsers that we wrote: any input gives a result or a UserError, and output reads back."""

import contextlib
import dataclasses
import itertools
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from t2t_repro.base.errors import UserError
from t2t_repro.base.settings import schema_of
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.convert.tensor2tensor.hparams import changes_of, read_overrides
from t2t_repro.convert.tensor2tensor.values import BASE
from t2t_repro.data.readers.corpus import tidy
from t2t_repro.tasks.parsing.evalb import Rules, compare, compare_cleaned
from t2t_repro.tasks.parsing.linearization import linearize, rebuild
from t2t_repro.tasks.parsing.treebanks import parse_tree, treebank
from t2t_repro.tasks.parsing.trees import bracketed, clean, split_words, words_of
from tests.data.readers.saving import as_csv, as_sgml, as_tmx, as_tsv, read, tmx_around

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

CHARACTERS = st.characters(codec="utf-8")
SENTENCES = st.text(
    st.characters(exclude_categories=["C"]) | st.sampled_from("\"',;<>&= "), max_size=12
)
PAIRS = st.lists(st.tuples(*[SENTENCES.map("x{}".format)] * 2), min_size=1, max_size=6)
LANGUAGES = st.sampled_from([None, "en,de", "1,2", "4,3", "source,target", "a b,c"])


def soup(*signs):
    """Text that is nearly in a format."""
    return st.lists(st.sampled_from(signs) | st.text(CHARACTERS, max_size=2), max_size=30).map(
        "".join
    )


def overrides(names):
    values = st.sampled_from(["0", "1", "-1", "1e999", "nan", "none", "true", "0.5", "9" * 400, ""])
    item = st.tuples(st.sampled_from(sorted(names)), values | st.text(CHARACTERS, max_size=4))
    return st.lists(item.map("=".join), max_size=3).map(",".join) | soup(",", "=", " ", *names)


@given(overrides(HParams.__dataclass_fields__), overrides(DecodeHParams.__dataclass_fields__))
def test_any_hparam_string_is_taken_or_refused(text, search):
    for kind, given_text in ((HParams, text), (DecodeHParams, search)):
        with contextlib.suppress(UserError):
            taken = kind().overridden(given_text)
            assert kind().overridden(taken.spelt(vars(taken))) == taken


@given(overrides(BASE), st.sampled_from(["transformer_base_v1", "transformer_base_v3"]))
def test_so_is_one_in_tensor2tensors_terms(text, name):
    with contextlib.suppress(UserError):
        read_back = read_overrides(text, changes_of(name))
        assert read_back.base.overridden(read_back.text).pos == "timing"


def values_of(field):
    if field.name == "learning_rate_schedule":  # any name that may be registered
        return st.from_regex(r"[a-z_]+", fullmatch=True)
    if field.name == "freeze":
        return st.sampled_from(["", "encoder", "encoder embedding/*", "*/bias+decoder"])
    schema = schema_of(field.type)
    schema = schema.get("choices", [schema])[0]
    if "ge" not in schema:
        return st.just({}) if field.name == "added" else st.from_type(field.type)
    least, below = schema["ge"], schema["lt"]
    if schema["type"] == "int":
        return st.integers(least, below - 1)
    return st.floats(least, below, exclude_max=True) | st.just(field.default)


@given(st.fixed_dictionaries({f.name: values_of(f) for f in dataclasses.fields(HParams)}))
def test_spelt_hparams_read_back(values):
    fitting = {"num_heads": 1, "attention_key_channels": 2, "batch_size": values["max_length"]}
    longest = min(values["max_input_seq_length"], values["max_length"])
    fitting["max_input_seq_length"] = longest * (longest > 1)
    hparams = HParams(**values | fitting)
    assert HParams().overridden(hparams.spelt(hparams.names())) == hparams


@given(
    soup("(", ")", "))", " ", "\n", "(TOP ", "(S ", "(N a)", "(ID 1)", "(-NONE- *)", "/*\n", "*/"),
    st.sampled_from(["a.mrg", "a.psd"]),
)
def test_any_treebank_is_read_or_refused(text, name):
    with contextlib.suppress(UserError):
        for placed in treebank(text.split("\n"), Path(name)):
            tree = clean(placed.tree)
            assert words_of(parse_tree(bracketed(tree))) == words_of(tree)
            assert compare_cleaned(placed.tree, placed.tree, Rules()).status != "error"


SYMBOLS = st.lists(st.sampled_from(["<open:A>", "<open:B>", "<close:A>", "<tag:N>"]), max_size=25)


@given(SYMBOLS.map(" ".join), st.text(CHARACTERS | st.sampled_from("() \\"), max_size=20))
def test_a_written_tree_reads_back(symbols, sentence):
    tree = rebuild(symbols, words := split_words(sentence))
    assert clean(parse_tree(bracketed(tree))) == tree
    assert rebuild(linearize(tree), words) == tree
    assert words_of(tree) == words


def spans(tree):
    starts, place = [], 0
    for node in tree:
        place += node.kind == "tag"
        if node.kind == "open":
            starts.append(place)
        elif node.kind == "close":
            yield starts.pop(), place


@given(*[st.lists(SYMBOLS, min_size=3, max_size=3)] * 2)
def test_crossing_brackets_are_those_that_comparing_every_two_finds(first, second):
    gold, test = (rebuild(" ".join(itertools.chain(*s)), ["w"] * 9) for s in (first, second))
    crossing = (any(a < c < b < d or c < a < d < b for c, d in spans(gold)) for a, b in spans(test))
    assert compare(gold, test, Rules()).crossing == sum(crossing)


CELLS = st.sampled_from(
    ["en", "de", "eng", "source", "target", "1", "", "A dog.", "Ein Hund.", '"']
)
ROWS = st.lists(st.lists(CELLS, max_size=5), max_size=6)
SGML = soup(
    "<seg>", "</seg>", "<seg id=1>", '<doc docid="a">', "\n", "&amp;", "&#xD800;", "&#0;", "<"
)
TMX = soup(
    "<tu>",
    "</tu>",
    '<tuv lang="en"><seg>',
    '<tuv lang="de"><seg>',
    "</seg></tuv>",
    "&#1;",
    "&",
    "<ph>",
)
FILES = {
    "tsv": (ROWS.map(as_tsv) | soup("\t", "\n", "\r", "en", "de")).map(lambda t: {"a.tsv": t}),
    "csv": (ROWS.map(as_csv) | soup(",", ";", '"', "\n", "\r", "sep=;")).map(
        lambda t: {"a.csv": t}
    ),
    "sgml": SGML.map(lambda text: {"a.en.sgm": text, "a.de.sgm": text}),
    "tmx": (TMX | TMX.map(tmx_around)).map(lambda text: {"a.tmx": text}),
}


@pytest.mark.parametrize("format", FILES)
@given(data=st.data(), languages=LANGUAGES)
def test_any_corpus_is_read_or_refused(format, data, languages):
    with contextlib.suppress(UserError):
        for side in itertools.chain(*read(data.draw(FILES[format]), languages)):
            assert len(side.encode().splitlines()) <= 1


@given(PAIRS)
def test_a_written_corpus_reads_back(pairs):
    headed, (sources, targets) = [("en", "de"), *pairs], zip(*pairs, strict=True)
    for files in (
        {"a.tsv": as_tsv(headed)},
        {"a.csv": as_csv(headed)},
        {"a.csv": as_csv(headed, delimiter=";")},
        {"a.en.sgm": as_sgml(sources), "a.de.sgm": as_sgml(targets)},
        {"a.tmx": as_tmx(pairs)},
    ):
        assert read(files) == [(tidy(source), tidy(target)) for source, target in pairs]
