"""Draws a model's attention for one sentence: a page to explore, or a figure for a paper."""

import argparse
from pathlib import Path

from t2t_repro import registry
from t2t_repro.analysis import attention
from t2t_repro.analysis.attention import Choice
from t2t_repro.analysis.attention_pictures import draw_lines, draw_maps, page_of
from t2t_repro.base import console, figures
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import TEXT, WHOLE
from t2t_repro.base.storage import write_atomically
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.run.locating import with_weights
from t2t_repro.run.outputs import OUTPUT

from .command import SENTENCE, WHOLES, Arguments, Flags, command


def _parse(argv: Arguments) -> argparse.Namespace:
    parser = Flags("t2t-attention", __doc__)
    parser.add_options(ModelOptions)
    parser.add("text", SENTENCE, "the sentence")
    parser.add("target", SENTENCE, "its translation or tree (default: the model's own)")
    parser.switch("tokenize", "a parser's sentence is raw text, not yet split into Penn tokens")
    parser.add("to", OUTPUT, "a .html, .png, .svg or .pdf file", Path("attention.html"))
    parser.add("kind", TEXT, "encoder, decoder or encoder-decoder (default: the last that it has)")
    parser.add("layer", WHOLE, "counted from 1 (default: the last but one)")
    parser.add("heads", WHOLES, "counted from 1, as 5,6 (default: all)")
    parser.add("word", SENTENCE, "show what this word alone attends to")
    parser.switch("heat_maps", "a figure has a heat map for each head, in place of lines")
    flags = parser.parse(argv)
    if flags.text is None:
        parser.error("--text is needed")
    if flags.to.suffix.lower() not in (".html", *figures.FORMATS) or flags.to.is_dir():
        parser.error("--to must be a file whose name ends in .html, .png, .svg or .pdf")
    if not flags.to.parent.is_dir():
        raise UserError(f"--to: there is no folder {flags.to.parent}.")
    if flags.heat_maps and flags.to.suffix.lower() == ".html":
        console.warn("--heat_maps has no effect on a page, which always has them.")
    if flags.target is not None and flags.decode_hparams:
        console.warn("--decode_hparams has no effect with --target: there is no search.")
    return flags


@command
def main(argv: Arguments) -> None:
    flags = _parse(argv)
    options = ModelOptions.from_flags(flags)
    run, checkpoint = options.find()
    settings, task = with_weights(run).with_one_direction().settings, registry.task_of(run)
    choice = Choice.checked(
        settings.hparams, flags.kind, flags.layer, flags.heads or [], flags.word
    )
    if (search := options.search(run)).repair:
        raise UserError("a picture shows the model's own output. Leave out repair=true.")
    text = task.tokenizer()(flags.text) if flags.tokenize else task.from_line(flags.text)
    target = flags.target and task.from_line(flags.target)
    attention.checked_ids(task, text, target)  # before the model loads

    console.note(f"Using {run.describe(checkpoint)}.")
    model = task.load_model(settings.hparams, checkpoint)
    sentence = attention.of_sentence(model, task, search, text, target)
    if flags.to.suffix.lower() == ".html":
        about = f"{settings.hparams_set} on {settings.problem}, {checkpoint.describe()}"
        page = page_of(sentence, choice, about)
        write_atomically(flags.to, page.encode())
    else:
        (draw_maps if flags.heat_maps else draw_lines)(
            sentence.kinds[choice.kind], choice, flags.to
        )
    print(task.to_line(sentence.output), flush=True)
    console.note(f"Saved as {flags.to}.")
