"""Scores a run on its development or test set: perplexity, and BLEU of decoded text."""

import json

from t2t_repro import console
from t2t_repro.decoding.evaluation import evaluate
from t2t_repro.engines import load_translator
from t2t_repro.errors import UserError
from t2t_repro.metrics.bleu import chrf_score, paper_bleu
from t2t_repro.run.checkpoints import step_of

from .command import Arguments, command
from .flags import Flags
from .shared_flags import add_engine_flags, add_run_flags, chosen_run
from .t2t_bleu import format_scores


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-eval", __doc__)
    add_run_flags(parser)
    add_engine_flags(parser)
    parser.switch("eval_use_test_set", "score the test set instead of the development set")
    parser.switch("json", "print one JSON object")
    flags = parser.parse(argv)

    run, checkpoint = chosen_run(flags)
    settings = run.settings
    hparams = settings.hparams.decoding().overridden(flags.decode_hparams)
    if hparams.return_beams or hparams.write_beam_scores:
        console.warn("return_beams and write_beam_scores have no effect on an evaluation.")
    split = "test" if flags.eval_use_test_set else "dev"
    if not (pairs := run.held_out(split)):
        raise UserError(f"{settings.problem} has no {split} set.")

    translator = load_translator(run, checkpoint, flags.engine, flags.quantization)
    result = evaluate(translator, pairs, hparams)
    references = [reference for _, reference in pairs]
    chrf = chrf_score(result.translations, references)
    paper = paper_bleu(result.translations, references, settings.languages[1])
    step = step_of(checkpoint)
    if flags.json:
        scores = {"loss": result.loss, "perplexity": result.perplexity, "bleu": result.bleu}
        others = {"signature": result.signature, "chrf": chrf, "paper_bleu": paper}
        about = {"split": split, "beam_size": hparams.beam_size, "synthetic": settings.synthetic}
        print(json.dumps({"step": step, **scores, **others, **about}))
        return
    caveat = " (synthetic data)" if settings.synthetic else ""
    print(
        f"{settings.problem}{caveat}, {split} set of {len(pairs):,} pairs, "
        f"step {step:,}, beam {hparams.beam_size}"
    )
    print(f"perplexity  {result.perplexity:6.2f}  for each piece; loss {result.loss:.4f}")
    print(format_scores(result.bleu, result.signature, chrf, paper))
