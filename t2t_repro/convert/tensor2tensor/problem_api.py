"""The original's Problem classes, as a user's folder subclasses them, and each as one of ours."""

import random
import shutil
import tarfile
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import atomic_file
from t2t_repro.convert.tensor2tensor.shards import languages_of
from t2t_repro.data import problem as ours
from t2t_repro.data.download import Download
from t2t_repro.data.problem import SPLITS, Split
from t2t_repro.data.readers.aligned import read_two_files
from t2t_repro.text.files import File
from t2t_repro.text.lines import read_lines
from t2t_repro.text.pairs import Pair, read_aligned, read_tab_separated

Sample = dict[str, str]
DatasetSplit = types.SimpleNamespace(TRAIN="train", EVAL="eval", TEST="test")
VocabType = types.SimpleNamespace(SUBWORD="subwords", CHARACTER="character", TOKEN="tokens")
ORIGINAL_SPLITS = {"train": "train", "dev": "eval", "test": "test"}
VOCAB_TYPES = {VocabType.SUBWORD: "subword", VocabType.CHARACTER: "character"}
DATAGEN_SEED = 429_459

# We cannot honour these. Properties must keep their value, and methods must not be defined.
FIXED: dict[str, Any] = {"packed_length": None}
FIXED |= {"additional_reserved_tokens": None, "inputs_prefix": None, "targets_prefix": None}
FIXED |= {"use_vocab_from_other_problem": None}
NOT_IMPLEMENTED = ["generate_encoded_samples", "generate_data", "feature_encoders", "hparams"]
NOT_IMPLEMENTED += ["get_or_create_vocab", "preprocess_example", "dataset_filename"]
NO_EFFECT = ["generate_text_for_vocab", "vocab_data_files", "vocab_filename", "eval_metrics"]
NO_EFFECT += ["max_samples_for_vocab", "max_subtoken_length", "oov_token", "already_shuffled"]


class Problem:
    name = ""

    def __init__(self, was_reversed: bool = False, was_copy: bool = False) -> None:
        self._was_reversed, self._was_copy = was_reversed, was_copy


class Text2TextProblem(Problem):
    approx_vocab_size = 2**15
    dataset_splits: Any = ({"split": "train", "shards": 100}, {"split": "eval", "shards": 1})
    is_generate_per_split: bool
    vocab_type, has_inputs = VocabType.SUBWORD, True

    def generate_samples(self, data_dir: str, tmp_dir: str, dataset_split: str) -> Iterable[Sample]:
        raise UserError(f"problem {self.name} must define generate_samples.")


class Text2ClassProblem(Text2TextProblem):
    num_classes: int

    def class_labels(self, data_dir: str) -> list[str]:
        return [f"ID_{number}" for number in range(self.num_classes)]


class Text2SelfProblem(Text2TextProblem):
    has_inputs = False


class TranslateProblem(Text2TextProblem):
    is_generate_per_split = True

    def source_data_files(self, dataset_split: str) -> Any:
        raise UserError(f"problem {self.name} must define source_data_files.")

    def generate_samples(self, data_dir: str, tmp_dir: str, dataset_split: str) -> Iterator[Sample]:
        for url, names in self.source_data_files(dataset_split):
            if len(names) != 2:
                raise UserError(f"source_data_files must name two files, not {names!r:.100}.")
            source, target = (_unpacked(url, name, Path(tmp_dir)) for name in names)
            corpus = read_two_files(source, target, source.suffix == ".sgm", None, None)
            pairs = ((entry.source or "", entry.target or "") for entry in corpus.entries())
            yield from (sample for sample in _samples(pairs) if all(sample.values()))


def txt_line_iterator(txt_path: str) -> Iterator[str]:
    return map(str.strip, read_lines(Path(txt_path)))


def text2text_txt_iterator(source_txt_path: str, target_txt_path: str) -> Iterator[Sample]:
    return _samples(read_aligned(Path(source_txt_path), Path(target_txt_path)))


def text2text_txt_tab_iterator(txt_path: str) -> Iterator[Sample]:
    return (s for s in _samples(read_tab_separated(Path(txt_path))) if any(s.values()))


def text2self_txt_iterator(txt_path: str) -> Iterator[Sample]:
    return ({"targets": line} for line in txt_line_iterator(txt_path))


def text2class_txt_iterator(
    source_txt_path: str, label_txt_path: str, class_strs: list[str] | None = None
) -> Iterator[dict[str, Any]]:
    for sample in text2text_txt_iterator(source_txt_path, label_txt_path):
        label = sample["targets"]
        number = class_strs.index(label) if class_strs else int(label)
        yield {"inputs": sample["inputs"], "label": number}


def maybe_download(directory: str, filename: str, uri: str) -> str:
    if not (path := Path(directory, filename)).exists():
        Download(uri, None, filename).fetch(Path(directory))
    return str(path)


def as_our_problem(theirs: type[Text2TextProblem]) -> type[ours.Problem]:
    base: Any = ours.TranslationProblem if issubclass(theirs, TranslateProblem) else None
    base = base or (ours.Text2TextProblem if theirs.has_inputs else ours.LanguageModelProblem)

    class Adapter(base):
        __doc__ = theirs.__doc__
        excerpt = None  # its data is the same as when it is read for translation
        takes_original_shards = not issubclass(theirs, Text2ClassProblem | Text2SelfProblem)

        def __init__(self, name: str, reverse: bool = False) -> None:
            super().__init__(name, reverse)
            self._theirs = problem = theirs()
            self.vocab_size = problem.approx_vocab_size
            self.vocab_type = VOCAB_TYPES.get(problem.vocab_type)
            if problem.has_inputs:
                self.languages = languages_of(name)
            changed = [k for k, v in FIXED.items() if (getattr(problem, k, v) or None) != v]
            changed += ["vocab_type"] * (not self.vocab_type)
            changed += ["has_inputs"] * (problem.has_inputs == (self.task == "language_model"))
            if refused := changed + [k for k in NOT_IMPLEMENTED if hasattr(problem, k)]:
                raise UserError(f"problem {name} sets {', '.join(refused)}: not implemented here.")

        def report(self) -> str:
            idle = ", ".join(name for name in NO_EFFECT if hasattr(self._theirs, name))
            return idle and f"warning: in problem {self.name}, these have no effect: {idle}."

        def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Any]:
            problem, wanted = self._theirs, ORIGINAL_SPLITS[split]
            turns = [s["split"] for s in problem.dataset_splits for _ in range(s["shards"])]
            if wanted not in turns:
                return
            # A generator that draws at random must give the same samples each time it is read.
            apart = problem.is_generate_per_split
            random.seed(seed := DATAGEN_SEED + (SPLITS.index(split) if apart else 0))
            np.random.seed(seed)
            for folder in (data_dir, tmp_dir):
                folder.mkdir(parents=True, exist_ok=True)
            given = str(data_dir), str(tmp_dir), wanted if apart else DatasetSplit.TRAIN
            names = problem.class_labels(given[0]) if isinstance(problem, Text2ClassProblem) else []
            for number, sample in enumerate(problem.generate_samples(*given)):
                if apart or turns[number % len(turns)] == wanted:
                    target = _label(sample["label"], names) if names else _text(sample["targets"])
                    yield (_text(sample["inputs"]), target) if problem.has_inputs else target

    return Adapter


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def _label(number: Any, names: list[str]) -> str:
    if not 0 <= int(number) < len(names):
        raise UserError(f"the label {number} is not among the {len(names)} of class_labels.")
    return str(names[int(number)])


def _samples(pairs: Iterable[Pair]) -> Iterator[Sample]:
    return ({"inputs": source.strip(), "targets": target.strip()} for source, target in pairs)


def _unpacked(url: str, name: str, tmp_dir: Path) -> File:
    """The file if it is there, else from its archive, which is downloaded if it is not."""
    if (path := tmp_dir / name).exists():
        return File(path)
    if not url.startswith(("http://", "https://")) and not (
        url and (tmp_dir / Path(url).name).exists()
    ):
        raise UserError(f"{path} does not exist.")
    archive = Path(maybe_download(str(tmp_dir), Path(url).name, url))
    if (member := File(archive, name)) in File(archive).contents():
        return member
    try:
        with tarfile.open(archive) as tar:
            content = tar.extractfile(name)
            if not content or not path.resolve().is_relative_to(tmp_dir.resolve()):
                raise KeyError(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(path) as file:
                shutil.copyfileobj(content, file)
    except (tarfile.TarError, KeyError, EOFError):
        raise UserError(f"{archive} is damaged, or has no {name}.") from None
    return File(path)
