"""The base class of WMT corpora, which TensorFlow Datasets unpacks and parses."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import available_memory
from t2t_repro.data import tfds
from t2t_repro.data.download import Download
from t2t_repro.data.problem import Split, TranslationProblem
from t2t_repro.text.pairs import Pair

TFDS_SPLITS = {"train": "train", "dev": "validation", "test": "test"}
# Estimates, as multiples of the archives' size. The disk holds the archives' contents in every
# language, TFDS's shuffled copy and our records; TFDS reads each corpus file into memory whole.
DISK_PER_ARCHIVE_BYTE = 10
MEMORY_PER_LARGEST_ARCHIVE_BYTE = 8


class WmtProblem(TranslationProblem):
    tfds_name: str  # dataset/configuration:version

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        return self.tfds_name

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        builder = tfds.builder_of(self.tfds_name, root := data_dir / tfds.FOLDER)
        if not builder.is_prepared():
            _prepare(builder, root, tmp_dir)

        source, target = self.languages
        examples = tfds.in_file_order(builder, TFDS_SPLITS[split])
        for batch in examples.batch(4096).prefetch(2).as_numpy_iterator():
            for left, right in zip(batch[source], batch[target], strict=True):
                yield left.decode(), right.decode()


def _prepare(builder: Any, root: Path, tmp_dir: Path) -> None:
    """We fetch the archives ourselves: TFDS would not say which file to place by hand."""
    archives = _archives(builder)
    _check_room(archives, root, tmp_dir)
    for archive in archives:
        archive.fetch(tmp_dir)

    console.note("Unpacking with TensorFlow Datasets, which does about 9,000 pairs a second.")
    tfds.prepare(builder, root, tmp_dir, keep_downloads=False)


def _archives(builder: Any) -> dict[Download, int]:
    """Each archive that this language pair needs, and its size in bytes."""
    from tensorflow_datasets.core.download import checksums
    from tensorflow_datasets.translate import wmt

    # The builder's own list lacks the English-French archives, which another year's list has.
    known = {**checksums.get_all_url_infos(), **builder.url_infos}
    language = builder.builder_config.language_pair[0]
    subsets = [wmt.DATASET_MAP[name] for names in builder.subsets.values() for name in names]
    urls = [url for subset in subsets for url in subset.get_url(language)]
    return {Download(url, known[url].checksum): int(known[url].size) for url in urls}


def _check_room(archives: dict[Download, int], root: Path, tmp_dir: Path) -> None:
    missing = sum(size for a, size in archives.items() if not (tmp_dir / a.filename).exists())
    if missing:
        names = ", ".join(a.filename for a in archives if not (tmp_dir / a.filename).exists())
        console.note(f"To download into {tmp_dir} ({missing / 1e9:.1f} GB): {names}")

    free = shutil.disk_usage(root.parent).free
    if free < sum(archives.values()):
        raise UserError(
            f"{root.parent} has only {free / 1e9:.1f} GB free, less than even the packed corpus. "
            "Free some space, or choose another --data_dir."
        )
    disk = missing + DISK_PER_ARCHIVE_BYTE * sum(archives.values())
    if free < disk:
        console.warn(
            f"preparing this corpus may need {disk / 1e9:.0f} GB of disk, "
            f"and {root.parent} has {free / 1e9:.0f} GB free."
        )
    memory = MEMORY_PER_LARGEST_ARCHIVE_BYTE * max(archives.values())
    if (available := available_memory()) < memory:
        console.warn(
            f"preparing this corpus may need {memory / 1e9:.0f} GB of memory, "
            f"and {available / 1e9:.0f} GB is available."
        )
