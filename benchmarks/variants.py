"""transformer_tiny on Multi30k with each variant in turn. Other flags go to the trainer."""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.peers.setting import ours
from t2t_repro.run.directory import Run
from t2t_repro.training.cost import parameters

VARIANTS = (
    "",
    "pos=rotary",
    "pos=relative",
    "gated_ffn=true",
    "norm_type=rms",
    "num_encoder_layers=6,num_decoder_layers=2",
    "attention_bias=true",
    "activation=gelu",
    "activation=swish",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output_dir", type=Path, default="t2t_ablate/variants")
    flags, others = parser.parse_known_args()
    budget = [] if any("--train_" in flag for flag in others) else ["--train_minutes=5"]
    print("| `--hparams` | Parameters | Steps | Perplexity | sacreBLEU |\n|---|---|---|---|---|")
    for variant in VARIANTS:
        path = flags.output_dir / (variant or "plain")
        command = [ours("t2t-trainer"), "--problem=multi30k_ende", f"--hparams={variant}"]
        if not (Run.exists(path) and _final(path)):
            command += ["--hparams_set=transformer_tiny", f"--output_dir={path}", *budget, *others]
            subprocess.run(command, check=True, stdout=sys.stderr)
        run, final = Run.open(path), _final(path)[-1]
        count = parameters(run.settings.hparams, len(run.vocabulary()))
        print(
            f"| {f'`{variant}`' if variant else 'none'} | {count:,} | {final['step']} "
            f"| {final['perplexity']:.2f} | {final['bleu']:.1f} |",
            flush=True,
        )


def _final(path: Path) -> list[dict]:
    return [record for record in Run.open(path).records() if record["kind"] == "final"]


if __name__ == "__main__":
    main()
