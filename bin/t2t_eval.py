"""Scores a run on held-out text, its own or yours: perplexity, and its task's metrics."""

import contextlib
import dataclasses
import io
import json
from pathlib import Path

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, PATHS, TEXT, flag
from t2t_repro.base.storage import atomic_file
from t2t_repro.convert.locating import EnsembleOptions, directed, is_foreign
from t2t_repro.data.sources import Sources
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.evaluation import all_scores
from t2t_repro.inference.test_sets import count_trained_on, for_test_sets, own_pairs, read_test_sets
from t2t_repro.inference.translator import Translator
from t2t_repro.metrics import Scores
from t2t_repro.metrics.bleu import BLEU
from t2t_repro.metrics.overlap import ROUGES
from t2t_repro.run.directory import Run
from t2t_repro.run.outputs import OUTPUT, refuse_overwriting
from t2t_repro.run.sharing import source_of
from t2t_repro.text.files import files_under

from .command import TOKENIZER, Arguments, Flags, command

COLUMNS = {"pairs": "pairs", "perplexity": "perplexity", "bleu": "sacreBLEU", "chrf": "chrF"}
COLUMNS |= {"paper_bleu": "paper BLEU", "f1": "F1", "recall": "recall", "precision": "precision"}
COLUMNS |= {"accuracy": "accuracy", "token_error_rate": "errors", **ROUGES}
COLUMNS |= {"nats_per_character": "nats", "bits_per_character": "bits"}
COLUMNS |= {"trained_on": "trained on"}
COUNTS = ("pairs", "trained_on")


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvalOptions(EnsembleOptions):
    data_dir: Path | None = flag(PATH, "where the run's data is now, or tensor2tensor's shards")

    languages: str | None = flag(TEXT, "source and target, as en,de; or two headings or columns")

    idle_flags = ("hparams", "t2t_usr_dir")

    def directed(self, run: Run) -> Run:
        return for_test_sets(run.tagged(self.tag), Sources(languages=self.languages), self.tag)


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-eval", __doc__)
    parser.add_options(EvalOptions)
    parser.add_options(EngineOptions)
    parser.switch("eval_use_test_set", "score the test set instead of the development set")
    parser.add("test_files", PATHS, "score these instead, as training reads them; may be repeated")
    parser.add_options(Sources, "encoding")
    parser.add("tokenize", TOKENIZER, "sacreBLEU's tokeniser (default: the target language's)")
    parser.add("decode_to_file", OUTPUT, "keep the outputs that were scored, one on each line")
    parser.switch("json", "print a JSON object for each set, on a line")
    flags = parser.parse(argv)
    if flags.test_files and flags.eval_use_test_set:
        parser.error("--test_files and --eval_use_test_set exclude each other")
    if not flags.test_files and flags.encoding:
        parser.error("--encoding is for --test_files")
    if flags.decode_to_file and len(flags.test_files or ()) > 1:
        parser.error("--decode_to_file keeps the outputs for one test set")
    for path in [*Sources.from_flags(flags).paths("test_files"), Path("/dev/stdin")]:
        for file in files_under(path) if path.is_dir() else [path]:
            refuse_overwriting(file, flags.decode_to_file, "--decode_to_file")

    options = EvalOptions.from_flags(flags)
    (run, checkpoint), *others = options.members()
    tag = flags.tag
    if flags.languages and not flags.test_files:  # they can only choose among its own
        run = directed(run, tag, flags.languages)
        tag = run.settings.tag if run.settings.tags else None
    settings = run.settings
    engine, hparams = EngineOptions.from_flags(flags), options.search(run)
    engine.check(hparams)
    if hparams.return_beams or hparams.write_beam_scores:
        console.warn("return_beams and write_beam_scores have no effect on an evaluation.")
    task = registry.task_of(run)
    if flags.decode_to_file and task.continues:
        raise UserError("a language model is scored without decoding. Leave out --decode_to_file.")
    if flags.tokenize and BLEU not in task.metrics:
        console.warn(f"--tokenize has no effect on {settings.task}, which has no BLEU.")
    split = "test" if flags.eval_use_test_set or flags.test_files else "dev"
    sets = read_test_sets(run, Sources.from_flags(flags)) or {"": own_pairs(run, split, tag)}
    if not all(sets.values()):
        advice = "Give --test_files."
        if is_foreign(options.path):
            advice = f"Give --data_dir with its {split} shards, and --problem."
        tagged = f" with the tag {tag}" * bool(tag)
        raise UserError(f"{settings.problem} has no {split} set{tagged}. {advice}")

    translator = Translator.open([(run, checkpoint), *others], engine, in_bulk=True)
    metric, synthetic = translator.task.metric, settings.synthetic and not flags.test_files
    search = "sampled" if hparams.samples else f"beam {hparams.beam_size}"
    search += ", repaired" * hparams.repair
    model = f"an ensemble of {1 + len(others)}" if others else f"step {checkpoint.step:,}"
    rows, chosen = {}, registry.metric_of(run)
    for name, pairs in sets.items():
        kept = flags.decode_to_file
        with atomic_file(kept) if kept else contextlib.nullcontext(io.BytesIO()) as lines:
            language = settings.languages[1]
            scores, outputs = all_scores(translator, pairs, hparams, language, flags.tokenize)
            lines.writelines(f"{output}\n".encode() for output in outputs)
        if chosen.key not in scores and chosen.score:
            scores[chosen.key] = chosen.score(outputs, [t for _, t in pairs], language).value
        scores["trained_on"] = None
        if name or (source_of(run) or run).settings.sources:  # a published split is as it is
            runs = [run, *(other for other, _ in others)]
            scores["trained_on"] = count_trained_on(runs, pairs, flags.data_dir)
        rows[name] = {"pairs": len(pairs)} | scores
        if flags.json:
            about = {"split": split, "beam_size": hparams.beam_size, "synthetic": synthetic}
            about |= {"repair": True} if hparams.repair else {}
            about |= {"test_files": name, "pairs": len(pairs)} if name else {}
            print(json.dumps({"step": checkpoint.step} | scores | about), flush=True)
        elif len(sets) == 1:
            title = name or f"{settings.problem}{' (synthetic data)' * synthetic}"
            size = f"{counted(len(pairs), 'pair')}, {model}, {search}"
            if task.continues:
                size = f"{counted(sum(len(text) for _, text in pairs), 'character')}, {model}"
            print(f"{title}, {split} set of {size}")
            print("perplexity  {perplexity:6.2f}  for each piece; loss {loss:.4f}".format(**scores))
            print(metric.template.format(**scores))
            if chosen.score and f"{{{chosen.key}:" not in metric.template:
                print(f"{chosen.title:11} {scores[chosen.key]:6.2f}")
            if (seen := scores["trained_on"]) is not None:
                effect = ", so the scores are too high" if seen else ""
                print(f"trained on  {seen:6,}  of these sources ({seen / len(pairs):.1%}){effect}")
    if len(sets) > 1 and not flags.json:
        print(f"{model}, {search}".capitalize())
        _print_table(rows)


def _print_table(rows: dict[str, Scores]) -> None:
    keys = [key for key in COLUMNS if next(iter(rows.values())).get(key) is not None]
    print(*(f"{COLUMNS[key]:>10}" for key in keys), "", "test set")
    for name, scores in rows.items():
        print(*(f"{scores[key]:10,.{0 if key in COUNTS else 2}f}" for key in keys), "", name)
    for signature in dict.fromkeys(filter(None, (row.get("signature") for row in rows.values()))):
        print(signature)
