"""TensorFlow Datasets: finding a data set, having it prepared, and reading its features as text."""

import contextlib
import io
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from t2t_repro.base.errors import UserError, unknown_name
from t2t_repro.base.runtime import start_tensorflow

FOLDER = "tfds"  # in --data_dir
SPLIT_NAMES = {"train": ["train"], "dev": ["validation", "dev", "valid", "val"], "test": ["test"]}


def builder_of(full_name: str, root: Path) -> Any:
    """Of `dataset/configuration:version`, whose last two parts may be left out."""
    start_tensorflow()
    import tensorflow_datasets as tfds

    dataset, _, version = full_name.partition(":")
    name, _, config = dataset.partition("/")
    # An explicit class: given a name that it does not have, TFDS may search the network for it.
    if name not in (known := tfds.list_builders(with_community_datasets=False)):
        raise unknown_name("data set", name, known, "See the catalogue of TensorFlow Datasets.")
    try:
        return tfds.builder_cls(name)(data_dir=root, config=config or None, version=version or None)
    except (ValueError, AssertionError) as error:
        raise UserError(f"--tfds_name={full_name:.80}: {error!s:.500}") from None


def prepare(builder: Any, root: Path, tmp_dir: Path, keep_downloads: bool = True) -> None:
    """Files that cannot be downloaded are looked for in `tmp_dir`."""
    import tensorflow_datasets as tfds

    scratch = root / "unpacked"
    for leftover in [scratch, *Path(builder.data_dir).parent.glob("*incomplete*")]:
        shutil.rmtree(leftover, ignore_errors=True)  # of a process that was killed
    config = tfds.download.DownloadConfig(
        manual_dir=tmp_dir, extract_dir=scratch, try_download_gcs=False
    )
    # TFDS announces itself on standard output, which is for results, and its bars flood a log.
    bars = contextlib.nullcontext() if sys.stderr.isatty() else _without_bars()
    try:
        with contextlib.redirect_stdout(io.StringIO()), bars:
            downloads = tmp_dir if keep_downloads else scratch
            builder.download_and_prepare(download_dir=downloads, download_config=config)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def in_file_order(builder: Any, split: str) -> Any:
    import tensorflow_datasets as tfds

    config = tfds.ReadConfig(try_autocache=False, interleave_cycle_length=1)
    return builder.as_dataset(split=split, read_config=config)


def text_features(features: Any) -> dict[str, Any]:
    """Those that are text, labels or numbers, or lists of them. Nested ones are `outer/inner`."""
    found: dict[str, Any] = {}
    for name, feature in features.items():
        if isinstance(info := feature.get_tensor_info(), dict):
            found |= {f"{name}/{inner}": own for inner, own in text_features(feature).items()}
        elif len(info.shape) <= 1:
            found[name] = feature
    return found


def rows(builder: Any, split: str, names: Sequence[str]) -> Iterator[list[list[str]]]:
    """For each example of one of our splits, each feature's texts. A hidden label has none."""
    features = text_features(builder.info.features)
    for theirs in [own for own in SPLIT_NAMES[split] if own in builder.info.splits][:1]:
        for example in in_file_order(builder, theirs).prefetch(256).as_numpy_iterator():
            yield [_texts(example, name, features[name]) for name in names]


def _texts(example: Any, name: str, feature: Any) -> list[str]:
    for part in name.split("/"):
        example = example[part]
    values = example.tolist() if np.ndim(example) else [example]
    if hasattr(feature, "int2str"):
        return [feature.int2str(int(value)) for value in values if value >= 0]
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]


@contextlib.contextmanager
def _without_bars() -> Iterator[None]:
    import tensorflow_datasets as tfds

    tfds.disable_progress_bar()
    try:
        yield
    finally:
        tfds.enable_progress_bar()
