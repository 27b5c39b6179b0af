"""Measures this project beside its peers, and prints the tables of docs/benchmarks.md."""

import argparse
import tempfile
from pathlib import Path

from . import commands, decoding, learning, training
from .setting import Setting

PARTS = {
    "tiny": training.tiny,
    "base": training.base,
    "decoding": decoding.compare,
    "learning": learning.compare,
    "commands": commands.compare,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3, help="after one to warm up")
    parser.add_argument("--minutes", type=float, default=15, help="that OpenNMT-tf learns for")
    parser.add_argument("--data_dir", type=Path, default=Path("t2t_data"))
    parser.add_argument("--tmp_dir", type=Path, help="where Multi30k is downloaded to")
    parser.add_argument("--run", type=Path, help="a trained tiny run, to spare training one")
    parser.add_argument("--profile", action="store_true", help="our ops' times, in place of races")
    flags = vars(parser.parse_args())
    parts = flags.pop("parts")
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(scratch=Path(scratch), **flags)
        for part in parts:
            PARTS[part](setting)


if __name__ == "__main__":
    main()
