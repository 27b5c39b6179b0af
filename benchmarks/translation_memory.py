"""What a translation memory gains and costs, on gettext catalogues, and how fast a large one is."""

import argparse
import io
import random
import re
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import sacrebleu
from babel.messages import Catalog
from babel.messages.mofile import read_mo
from babel.messages.pofile import read_po, write_po

import t2t_repro
from t2t_repro.api import TrainedModel
from t2t_repro.documents.memory.excerpts import excerpt_in
from t2t_repro.documents.memory.files import open_memory
from t2t_repro.documents.memory.index import words_of
from t2t_repro.text.lines import read_lines

Pairs = Sequence[tuple[str, str]]
MIN_WORDS = 4


def split(path: Path, count: int) -> tuple[Pairs, Pairs]:
    """A memory, and messages of one sentence or so whose words no unit of it has exactly."""
    with path.open("rb") as file:
        found = [(own.id, own.string) for own in read_mo(file)]
    pairs = [(a, b) for a, b in found if isinstance(a, str) and isinstance(b, str) and a and b]
    random.Random(0).shuffle(pairs)
    simple = [own for own in pairs if len(own[0].split()) >= MIN_WORDS and _is_one_line(own[0])]
    held_out = simple[:count]
    words = {_words(source) for source, _ in held_out}
    return [own for own in pairs if words.isdisjoint(map(_words, _pieces(own[0])))], held_out


def _is_one_line(text: str) -> bool:
    return not any(sign in text.strip() for sign in ("\n", "\t", "  "))


def _pieces(text: str) -> list[str]:
    return [text, *text.split("\n"), *text.replace("\n", " ").split(". ")]


def _words(text: str) -> tuple[str, ...]:
    return tuple(words_of(excerpt_in(text.strip()).shape))


def catalogue(pairs: Pairs, is_filled: bool) -> bytes:
    own, content = Catalog("de", fuzzy=False), io.BytesIO()
    for source, target in pairs:
        own.add(source, target * is_filled, flags=["c-format"] * ("%" in source))
    write_po(content, own)
    return content.getvalue()


def translated(model: TrainedModel, pairs: Pairs, memory: Path | None) -> tuple[list[str], float]:
    began = time.perf_counter()
    result = model.translate_document(catalogue(pairs, False), format="po", memory=memory)
    seconds, filled = time.perf_counter() - began, read_po(io.BytesIO(result.content))
    return [str(filled[source].string) for source, _ in pairs], seconds


def bleu(texts: list[str], references: Sequence[str]) -> float:
    return sacrebleu.corpus_bleu(texts, [references]).score


def gain(model: TrainedModel, flags: argparse.Namespace, folder: Path) -> None:
    for number, path in enumerate(flags.files):
        units, held_out = split(path, flags.lines)
        (memory := folder / f"{path.stem}.po").write_bytes(catalogue(units, True))
        for own in (None, memory):  # makes the graphs and the index
            translated(model, held_out[: 3 if number else 30], own)
        (alone, before), (helped, after) = (translated(model, held_out, m) for m in (None, memory))
        scores = (bleu(own, [target for _, target in held_out]) for own in (alone, helped))
        print(
            f"{path.stem}, {len(units):,} units:",
            "{:.1f} to {:.1f} sacreBLEU,".format(*scores),
            end=" ",
        )
        print(f"in {after / before:.2f} times {before:.0f} s", flush=True)


def unlike(model: TrainedModel, flags: argparse.Namespace, folder: Path) -> None:
    """The files are sources, their references, and catalogues."""
    sources, references = (list(read_lines(own, None))[: flags.lines] for own in flags.files[:2])
    units = [unit for path in flags.files[2:] for unit in split(path, 0)[0]]
    (memory := folder / "all.po").write_bytes(catalogue(units, True))
    found = open_memory([[memory]], ("en", "de"), None)
    steered = sum(bool(found.matches(excerpt_in(own))) for own in sources)
    alone, helped = (model.translate(sources, memory=own) for own in (None, memory))
    print(f"{bleu(alone, references):.2f} to {bleu(helped, references):.2f} sacreBLEU.")
    changed = sum(a != b for a, b in zip(alone, helped, strict=True))
    print(f"Of {len(sources):,} lines, {steered} have a match, and {changed} change.")


def traps(model: TrainedModel, flags: argparse.Namespace, folder: Path) -> None:
    """Each row has a unit, a text that means something else, and a pattern for that meaning."""
    rows = [line.split("\t") for line in read_lines(flags.files[0], None)]
    (memory := folder / "traps.po").write_bytes(catalogue([(a, b) for a, b, *_ in rows], True))
    for name, own in (("Alone", None), ("With the memory", memory)):
        found = zip(model.translate([row[2] for row in rows], memory=own), rows, strict=True)
        wrong = [text for text, row in found if not re.search(row[3], text, re.IGNORECASE)]
        print(
            f"{name}: {len(rows) - len(wrong)} of {len(rows)} keep their meaning.",
            *wrong,
            sep="\n  ",
        )


def retrieval(flags: argparse.Namespace, folder: Path) -> None:
    """Each unit is a real line with a third of its words changed, so each has many near it."""
    lines = [
        line.split() for path in flags.files for line in read_lines(path, None) if line.strip()
    ]
    words, rng = [word for line in lines for word in line], random.Random(0)

    def invented(count: int) -> Iterator[str]:
        for line in rng.choices(lines, k=count):
            yield " ".join(rng.choice(words) if rng.random() < 1 / 3 else own for own in line)

    for language in ("en", "de"):
        (folder / f"large.{language}").write_text(
            "".join(f"{own}\n" for own in invented(flags.units))
        )
    for step in ("Indexing", "Opening again"):
        began = time.perf_counter()
        memory = open_memory([[folder / "large.en", folder / "large.de"]], ("en", "de"), None)
        print(f"{step}: {time.perf_counter() - began:.1f} s")
    times = []
    for text in invented(flags.lines):
        began = time.perf_counter()
        memory.exact(wanted := excerpt_in(text))
        memory.matches(wanted)
        times.append(1000 * (time.perf_counter() - began))
    print(f"Mean {statistics.fmean(times):.1f} ms, and at the 99th percentile", end=" ")
    print(f"{statistics.quantiles(times, n=100)[-1]:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("gain", "unlike", "traps", "retrieval"))
    parser.add_argument("files", type=Path, nargs="+", help="for gain, German .mo files")
    parser.add_argument("--run", type=Path, help="from English to German")
    parser.add_argument("--engine", choices=("tensorflow", "ctranslate2"))
    parser.add_argument("--lines", type=int, default=200)
    parser.add_argument("--units", type=int, default=1_000_000)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if flags.measure == "retrieval":
            retrieval(flags, Path(folder))
        else:
            model = t2t_repro.load(flags.run, engine=flags.engine, languages="en,de")
            {"gain": gain, "unlike": unlike, "traps": traps}[flags.measure](
                model, flags, Path(folder)
            )


if __name__ == "__main__":
    main()
