"""Makes a run of a published model, such as OPUS-MT, NLLB, BART or T5, and prints its path."""

import shlex

from t2t_repro.base import console
from t2t_repro.convert.importer import ImportOptions
from t2t_repro.run.directory import Run

from .command import Arguments, Flags, command


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-import", __doc__)
    parser.add_options(ImportOptions)
    path = ImportOptions.from_flags(parser.parse(argv)).write_run()
    print(path, flush=True)
    direction = " --languages=SOURCE,TARGET" * Run.open(path).settings.multilingual
    console.note(f"To use it: t2t-decoder --output_dir={shlex.quote(str(path))}{direction}")
