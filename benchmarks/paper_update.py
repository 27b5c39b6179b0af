"""One full update of the paper's big model on the CPU, by its own command: time and peak memory.

The WMT14 archives are the tests' small stand-ins, so this needs their corpora: give that folder.
"""

import argparse
import importlib
import resource
import tempfile
import time
from pathlib import Path
from unittest import mock

from t2t_repro.base.runtime import own_the_process, start_tensorflow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="holds wmt14/ and multi30k/")
    corpora = parser.parse_args().corpora

    own_the_process()
    start_tensorflow()
    trainer = importlib.import_module("t2t_repro.bin.t2t_trainer")
    archives = importlib.import_module("tests.data.wmt_archives")
    with tempfile.TemporaryDirectory() as folder:
        checksums = archives.write_archives(corpora, Path(folder), captions=5000)
        began = time.monotonic()
        with mock.patch.object(archives.Wmt14Translate, "url_infos", checksums):
            status = trainer.main(
                [
                    "--problem=wmt14_ende",
                    "--hparams_set=transformer_big",
                    "--train_steps=1",
                    f"--tmp_dir={folder}",
                    f"--data_dir={folder}/data",
                    f"--output_dir={folder}/run",
                ]
            )
        if status:
            raise SystemExit(status)
        print(Path(folder, "run/metrics.jsonl").read_text(), end="")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts kibibytes
    print(f"{time.monotonic() - began:.0f} s in all, peak memory {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
