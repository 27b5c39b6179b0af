"""Characters, pronunciations, labels and summaries, each with the trainer's default settings."""

import argparse
import gzip
import json
import statistics
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import t2t_repro
from t2t_repro.metrics.overlap import ROUGES, rouge
from t2t_repro.text.pairs import as_target

T5 = "google-t5/t5-small"
SCITLDR_HELD_OUT = 100  # of the training papers


class Trial:
    """The published test data is scored only with --test."""

    def __init__(self, flags: argparse.Namespace, extra: list[str]) -> None:
        self.data, self.folder, self.is_final, self._extra = flags.data, flags.to, flags.test, extra
        self.run = self.folder / "run"
        self.folder.mkdir(parents=True, exist_ok=True)

    def text(self, name: str) -> str:
        return gzip.decompress((self.data / name).read_bytes()).decode()

    def write(self, name: str, lines: Iterable[str]) -> Path:
        (path := self.folder / name).write_text("".join(lines), "utf-8")
        return path

    def train(self, *flags: str) -> None:
        folders = f"--output_dir={self.run}", f"--data_dir={self.folder / 'data'}"
        trainer = Path(sys.executable).with_name("t2t-trainer")
        subprocess.run([trainer, *flags, *folders, *self._extra], check=True)

    def t5(self, prefix: str) -> str:
        if not (path := self.folder / "t5").exists():
            t2t_repro.import_model(T5, prefix=prefix, output_dir=path)
        return f"--warm_start_from={path}"


def shakespeare(trial: Trial) -> None:
    text = trial.text("shakespeare/input.txt.gz")
    cut = int(0.9 * len(text))
    train, test = trial.write("train.txt", text[:cut]), trial.write("test.txt", text[cut:])
    trial.train("--problem=language_model", "--vocab_type=character", f"--train_files={train}")
    if trial.is_final:
        import keras

        model = t2t_repro.load(trial.run)
        print(f"As t2t-eval scores it: {model.evaluate(test)['nats_per_character']:.3f} nats")
        ids, transformer = model.encode(text[cut:]), model.transformer()
        size = transformer.hparams.max_length
        windows = np.reshape(ids[: len(ids) // size * size], (-1, size))
        nats = [
            keras.ops.sparse_categorical_crossentropy(own, transformer(own), from_logits=True)
            for own in np.array_split(windows, 20)
        ]
        # nanoGPT is given each window's first character.
        print(f"In windows that do not overlap: {np.concatenate(nats)[:, 1:].mean():.3f} nats")


def pronunciations(trial: Trial) -> None:
    with zipfile.ZipFile(trial.data / "g2p/sigmorphon2020.zip") as archive:
        archive.extractall(trial.folder)
    languages = sorted(path.name[:3] for path in trial.folder.glob("train/*_train.tsv"))
    files = [
        f"--{split}_files={trial.folder}/{split}/{language}_{split}.tsv"
        for split in ("train", "dev", "test")
        for language in languages
    ]
    trial.train("--problem=text2text", *files, f"--corpus_tags={','.join(languages)}")
    if trial.is_final:
        wrong = []
        for language in languages:
            model = t2t_repro.load(trial.run, tag=language)
            scores = model.evaluate(trial.folder / f"test/{language}_test.tsv")
            wrong.append(100 - scores["accuracy"])
            print(f"{language}: {wrong[-1]:.2f}% wrong")
        print(f"Mean: {statistics.fmean(wrong):.2f}% of words wrong")


def sst2(trial: Trial, *flags: str) -> None:
    for split in ("train", "dev", "test"):
        rows = (line.split(" ", 1) for line in trial.text(f"sst2/{split}.txt.gz").splitlines())
        lines = (f"{text}\t{('negative', 'positive')[int(label)]}\n" for label, text in rows)
        flags += (f"--{split}_files={trial.write(f'{split}.tsv', lines)}",)
    trial.train("--problem=text2text", *flags)
    if trial.is_final:
        scores = t2t_repro.load(trial.run).evaluate(trial.folder / "test.tsv")
        print(f"Accuracy: {scores['accuracy']:.1f}%")


def sst2_t5(trial: Trial) -> None:
    sst2(trial, trial.t5("sst2 sentence: "))


def scitldr(trial: Trial) -> None:
    lines, test = (trial.text(f"scitldr/{own}.jsonl.gz").split("\n") for own in ("train", "dev"))
    lines = [f"{line}\n" for line in lines if line]
    train = trial.write("train.jsonl", lines[:-SCITLDR_HELD_OUT])
    dev = trial.write("dev.jsonl", lines[-SCITLDR_HELD_OUT:])
    trial.train(trial.t5("summarize: "), f"--train_files={train}", f"--dev_files={dev}")
    if trial.is_final:
        papers = [json.loads(line) for line in test if line]
        sources = [" ".join(paper["source"]) for paper in papers]
        outputs = {"The first sentence": [paper["source"][0] for paper in papers]}
        outputs["Fine-tuned"] = t2t_repro.load(trial.run).translate(sources)
        targets = [as_target(paper["target"]) for paper in papers]
        for name, own in outputs.items():
            print(
                name, *(f"{key} {rouge(key, own, targets).value:.1f}" for key in ROUGES), sep="; "
            )


def main() -> None:
    tasks = {own.__name__: own for own in (shakespeare, pronunciations, sst2, sst2_t5, scitldr)}
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the trainer.")
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=Path, help="a folder with shakespeare, g2p, sst2 and scitldr")
    parser.add_argument("to", type=Path, help="a folder to work in")
    parser.add_argument("--test", action="store_true", help="also score the published test data")
    flags, extra = parser.parse_known_args()
    tasks[flags.task](Trial(flags, extra))


if __name__ == "__main__":
    main()
