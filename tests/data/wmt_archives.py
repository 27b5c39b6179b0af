"""Small archives with the names and layout of WMT14's, for the real TFDS builder to read."""

import gzip
import io
import re
import tarfile

from tensorflow_datasets.core.download import checksums
from tensorflow_datasets.translate.wmt14 import Wmt14Translate


def write_archives(shared_data, folder, captions=1000, dev_lines=20):
    """Returns checksums to use in place of the builder's `url_infos`."""
    wmt = shared_data / "wmt14"

    def lines(content, start, count):
        return b"".join(line + b"\n" for line in content.split(b"\n")[start : start + count])

    def caption_files(pattern, pair, part):
        files = {}
        for language in (pair, "en"):
            text = gzip.decompress((shared_data / f"multi30k/train.{language}.gz").read_bytes())
            files[pattern.format(pair, language)] = lines(text, part * captions, captions)
        return files

    def both(pattern, part):
        return caption_files(pattern, "de", part) | caption_files(pattern, "fr", part)

    news = {
        f"training/news-commentary-v9.de-en.{language}": (
            wmt / f"news-commentary-v8.de-en.{language}"
        ).read_bytes()
        for language in ("de", "en")
    }
    giga = caption_files("giga-fren.release2.fixed.{1}.gz", "fr", 4)
    dev = {f"dev/{path.name}": path.read_bytes() for path in (wmt / "sgm").iterdir()}
    for path in wmt.glob("newstest2013.*"):
        dev[f"dev/{path.name}"] = lines(path.read_bytes(), 0, dev_lines)
    archives = {
        "training-parallel-europarl-v7.tgz": both("training/europarl-v7.{}-en.{}", 0),
        "training-parallel-commoncrawl.tgz": both("commoncrawl.{}-en.{}", 1),
        "training-parallel-nc-v9.tgz": news
        | caption_files("training/news-commentary-v9.{}-en.{}", "fr", 2),
        "training-parallel-un.tgz": caption_files("un/undoc.2000.{}-en.{}", "fr", 3),
        "training-giga-fren.tar": {name: gzip.compress(text) for name, text in giga.items()},
        "dev.tgz": dev,
    }
    for name, members in archives.items():
        with tarfile.open(folder / name, "w:gz" if name.endswith("gz") else "w") as archive:
            for member, content in members.items():
                info = tarfile.TarInfo(member)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))

    real = {**checksums.get_all_url_infos(), **Wmt14Translate.url_infos}
    names = {url: url.rpartition("/")[2] for url in real if re.search(r"statmt\.org/wmt1", url)}
    return {
        url: checksums.compute_url_info(folder / name)
        for url, name in names.items()
        if name in archives
    }
