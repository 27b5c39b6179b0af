"""Time and peak memory of t2t-datagen on a TSV corpus, and on ten times as much of it."""

import argparse
import importlib
import tempfile
import time
from pathlib import Path

from t2t_repro.text.lines import read_lines

from .data_at_scale import in_a_fresh_process


def generate(file: Path) -> float:
    datagen = importlib.import_module("t2t_repro.bin.t2t_datagen")
    began = time.monotonic()
    flags = ["--problem=parallel_text", f"--train_files={file}", f"--data_dir={file.parent}/data"]
    if status := datagen.main(flags):
        raise SystemExit(status)
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="such as Tatoeba's deu-eng.zip")
    lines = list(read_lines(parser.parse_args().corpus))
    rows = ["| Pairs | Time | Peak memory |", "|---|---|---|"]
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            with (file := Path(folder, "pairs.tsv")).open("w", encoding="utf-8") as output:
                for copy in range(copies):  # numbered, so that no copy repeats another
                    output.writelines(line.replace("\t", f" {copy}\t") + "\n" for line in lines)
            seconds, peak = in_a_fresh_process(generate, file)
            rows.append(f"| {copies * len(lines):,} | {seconds:.0f} s | {peak / 1e9:.2f} GB |")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
