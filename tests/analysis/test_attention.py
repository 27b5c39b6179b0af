from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

import t2t_repro
from t2t_repro.analysis import attention
from t2t_repro.analysis.attention import Choice
from t2t_repro.analysis.attention_pictures import draw_lines, draw_maps
from t2t_repro.bin import t2t_attention
from t2t_repro.tasks.translation import Task
from tests.convert.tensor2tensor.test_subwords_and_shards import small
from tests.model.paper_in_numpy import PaperTransformer
from tests.random_models import random_model

TEXT = "The old woman gives the child a red ball."


@pytest.mark.parametrize("overrides", ["", "norm_position=pre,attention_radius=2"])
def test_the_weights_are_those_of_the_papers_formulas(trained_run, overrides):
    vocabulary = trained_run.vocabulary()
    model = random_model(overrides, len(vocabulary))
    source, target = (
        attention.sentence_ids(text, vocabulary, "--text") for text in (TEXT, "Der Hund sieht.")
    )
    kinds = attention.observe(model, Task(vocabulary), source, target)
    (paper := PaperTransformer(model)).logits(source, target)
    in_order = [("encoder", 0), ("encoder", 1)]
    in_order += [(kind, layer) for layer in (0, 1) for kind in ("decoder", "encoder-decoder")]
    ours = [head for kind, layer in in_order for head in kinds[kind].weights[layer]]
    for found, expected in zip(ours, paper.attention, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert kinds["decoder"].queries == ["Der", "Hund", "sieht", ".", "<EOS>"]
    assert kinds["decoder"].keys == ["<start>", "Der", "Hund", "sieht", "."]


@pytest.mark.parametrize("kind", ["sentencepiece", "subwords"])
def test_a_word_of_several_pieces_is_marked_and_chosen_whole(trained_run, kind):
    vocabulary = trained_run.vocabulary() if kind == "sentencepiece" else small()
    ids = attention.sentence_ids("ab ba語b ab", vocabulary, "--text")
    encoder = attention.observe(random_model("", len(vocabulary)), Task(vocabulary), ids, ids)[
        "encoder"
    ]
    chosen = [encoder.queries[q] for q in Choice("encoder", 0, [0], "BA語B").queries(encoder)]
    assert chosen[-4:] == ["·", "·", "-語", "-b"]
    assert "".join(chosen).replace("-", "").replace("·", "") == "ba語b"


def test_figures_show_the_chosen_weights(monkeypatch):
    weights = np.random.default_rng(0).dirichlet([9] * 4, (2, 3, 2))
    shown = attention.Attention(["$a^$", "b"], list("wxyz"), weights)
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (figures.append(f), save(f, *a, **k)))
    draw_lines(shown, Choice("decoder", 1, [0, 2], "B"), Path("lines.svg"))
    draw_maps(shown, Choice("decoder", 1, [2]), Path("maps.pdf"))
    opacities = [lines.get_colors()[:, 3] for lines in figures[0].axes[0].collections]
    np.testing.assert_allclose(opacities, weights[1, [0, 2], 1])
    np.testing.assert_allclose(figures[1].axes[0].images[0].get_array(), weights[1, 2])
    assert ElementTree.parse("lines.svg").getroot().tag.endswith("svg")
    assert Path("maps.pdf").read_bytes().startswith(b"%PDF")


def test_the_command_draws_the_decoders_own_translation(call, trained_run):
    done = call(t2t_attention, "--output_dir", trained_run.path, "--text", TEXT, "--to=a.PNG")
    assert [done.out.strip()] == t2t_repro.load(trained_run.path).translate([TEXT])
    assert Path("a.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--layer=3", "there is no layer 3. This model has 1 to 2."),
        ("--layer=0", "there is no layer 0"),
        ("--heads=1,5", "there is no head 5. This model has 1 to 4."),
        ("--kind=cross", "Choose from: decoder, encoder, encoder-decoder"),
        ("--word=zebra", "--word=zebra is not among: Der Hund <EOS>"),
        ("--text= \u200b", "--text is blank"),
        ("--text=\udcff", "expected text in the locale's encoding"),
        ("--text=" + "dog " * 2000, "At most 1,024 are drawn"),
        ("--to=a.jpg", ".html, .png, .svg or .pdf"),
        ("--to=missing/a.png", "there is no folder missing"),
    ],
    ids=range(10),
)
def test_a_mistake_gets_a_short_message_and_no_file(call, trained_run, flag, message):
    flags = ["--output_dir", trained_run.path, "--text", TEXT, "--target=Der Hund", flag]
    assert message in call(t2t_attention, *flags).refusal()
    assert not list(Path().iterdir())
