"""Generates a problem's vocabulary and shards, and prints the folder that holds them."""

from t2t_repro.base import console
from t2t_repro.convert.problems import DataOptions, generate

from .command import Arguments, Flags, add_registry_flags, command, open_registry


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-datagen", __doc__)
    parser.add_options(DataOptions)
    add_registry_flags(parser)
    flags = parser.parse(argv)
    if not open_registry(flags):
        return
    data = generate(DataOptions.from_flags(flags))
    console.note(f"The data of {data.recipe.problem} is ready.")
    print(data.path)
