"""What t2t-translate keeps and costs: paragraphs, tags, terms and speed, on public data."""

import argparse
import html
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import sacrebleu
from defusedxml import ElementTree

import t2t_repro
from benchmarks.peers.setting import ours
from benchmarks.server import spread
from t2t_repro.documents.formats.text import SENTENCE_END
from t2t_repro.text.pairs import read_aligned

TAG = re.compile(r"<[^>]+>")
PAIR = re.compile(r'<g id="(\d+)">([^<]*)</g>')
SENTENCES_IN_A_PARAGRAPH = 4


def bleu(found: list[str], references: list[str]) -> str:
    return f"{sacrebleu.corpus_bleu(found, [references]).score:.2f}"


def sides(flags: argparse.Namespace) -> tuple[list[str], list[str]]:
    pairs = list(read_aligned(*flags.files))[flags.skip :][: flags.lines]
    return [source for source, _ in pairs], [target for _, target in pairs]


def paragraphs(flags: argparse.Namespace) -> None:
    def joined(lines: list[str]) -> list[str]:
        size = SENTENCES_IN_A_PARAGRAPH
        return [" ".join(lines[at : at + size]) for at in range(0, len(lines), size)]

    model, (sources, references) = t2t_repro.load(flags.run, engine=flags.engine), sides(flags)
    apart = joined(model.translate(sources))
    together = model.translate_document("\n\n".join(joined(sources))).text.split("\n\n")
    stops = joined([str(int(bool(SENTENCE_END.search(source)))) for source in sources])
    print("| Paragraphs | Count | Apart | Together |\n|---|---|---|---|")
    for name, wanted in ("All", "[01 ]+"), ("With a stop after each sentence", "[1 ]+"):
        rows = [row for row, own in enumerate(stops) if re.fullmatch(wanted, own)]
        one, other, right = ([x[r] for r in rows] for x in (apart, together, joined(references)))
        print(f"| {name} | {len(rows)} | {bleu(one, right)} | {bleu(other, right)} |")


def as_xliff(model: t2t_repro.TrainedModel, lines: list[str]) -> list[str]:
    """Each line's target. Parsing fails unless the whole file is well formed."""
    units = (f'<trans-unit id="{n}"><source>{x}</source></trans-unit>' for n, x in enumerate(lines))
    text = '<xliff version="1.2"><file><body>\n{}\n</body></file></xliff>'.format("\n".join(units))
    ElementTree.fromstring(translated := model.translate_document(text, format="xliff").text)
    return re.findall(r"<target[^>]*>(.*?)</target>", translated)


def bare(lines: list[str]) -> list[str]:
    """In this data an <x/> stands for a tab or a like gap."""
    return [" ".join(html.unescape(TAG.sub("", re.sub("<x ", " <x ", x))).split()) for x in lines]


def markup(flags: argparse.Namespace) -> None:
    model, (sources, references) = t2t_repro.load(flags.run, engine=flags.engine), sides(flags)
    found = as_xliff(model, sources)
    tags = ([Counter(TAG.findall(line)) for line in lines] for lines in (sources, found))
    whole = sum(one == other for one, other in zip(*tags, strict=True))
    print(f"Well formed. {whole} of {len(sources)} lines have each of their tags once.")
    print(
        f"The bare text, by t2t-decoder: {bleu(model.translate(bare(sources)), bare(references))}"
    )
    print(f"With tags, which are then removed: {bleu(bare(found), bare(references))}")


def tags(flags: argparse.Namespace) -> None:
    """A pair is judged if the translation has the words that it encloses in the reference."""
    model, (sources, references) = t2t_repro.load(flags.run, engine=flags.engine), sides(flags)
    right = []
    for found, reference in zip(as_xliff(model, sources), references, strict=True):
        enclosed = dict(PAIR.findall(found))
        for name, words in PAIR.findall(reference):
            if re.search(rf"(?<![\w-]){re.escape(words)}(?![\w-])", TAG.sub("", found)):
                right.append(enclosed.get(name) == words)
    print(f"{sum(right)} of {len(right)} pairs enclose exactly the reference's words.")


def terms(flags: argparse.Namespace) -> None:
    """Each sentence has a glossary of its own, as in the published results."""
    model = t2t_repro.load(flags.run, engine=flags.engine)
    rows = list(map(json.loads, flags.files[0].read_text("utf-8").splitlines()))[: flags.lines]
    free = model.translate_document("\n\n".join(row["source"] for row in rows)).text.split("\n\n")
    bound = [model.translate_document(row["source"], glossary=row["terms"]) for row in rows]
    print("| Glossary | Terms | In the text | As a whole word | sacreBLEU |\n|---|---|---|---|---|")
    for name, found in ("no", free), ("yes", [document.text for document in bound]):
        wanted = [(t, x) for r, x in zip(rows, found, strict=True) for t in r["terms"].values()]
        present = sum(term.lower() in text.lower() for term, text in wanted)
        exact = sum(bool(re.search(rf"\b{re.escape(t)}\b", x, re.IGNORECASE)) for t, x in wanted)
        score = bleu(found, [row["reference"] for row in rows])
        print(f"| {name} | {len(wanted)} | {present} | {exact} | {score} |")
    pasted = sum(doubt.kind == "term" for document in bound for doubt in document.doubts)
    print(f"{pasted} terms were pasted in, and named as doubtful.")


def speed(flags: argparse.Namespace) -> None:
    """Whole commands, in turns. The small document is every tenth line."""

    def seconds(command: str, lines: list[str]) -> float:
        with tempfile.TemporaryFile() as file:
            file.write("".join(f"{line}\n\n" for line in lines).encode())
            file.seek(0)
            arguments = [ours(command), f"--output_dir={flags.run}", f"--engine={flags.engine}"]
            began = time.monotonic()
            subprocess.run(arguments, stdin=file, capture_output=True, check=True)
            return time.monotonic() - began

    lines, _ = sides(flags)
    jobs = ("t2t-translate", lines[::10]), ("t2t-translate", lines), ("t2t-decoder", lines)
    rounds = [[seconds(*job) for job in jobs] for _ in range(flags.rounds)]
    print(f"t2t-translate takes {statistics.median(r[1] for r in rounds):.1f} s, which is")
    for name, other in ("t2t-decoder's time", 2), ("its time on a tenth", 0):
        print(f"  {spread([r[1] / r[other] for r in rounds])} times {name}")


def main() -> None:
    measures = {measure.__name__: measure for measure in (paragraphs, markup, tags, terms, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("run", type=Path)
    parser.add_argument("files", type=Path, nargs="+", help="sources and references")
    parser.add_argument("--engine", default="tensorflow")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first so many lines")
    parser.add_argument("--lines", type=int, help="and take so many")
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    measures[flags.measure](flags)


if __name__ == "__main__":
    main()
