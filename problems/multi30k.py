"""Multi30k (Elliott et al. 2016, 2017): image captions, for non-commercial research."""

from collections.abc import Iterator
from pathlib import Path

from t2t_repro import registry
from t2t_repro.data.download import Download
from t2t_repro.data.problem import Split, TranslationProblem
from t2t_repro.text.pairs import Pair, read_aligned

COMMIT = "a3d2e0d26b56f3846f66a952536ffed4e401d05a"
URL = f"https://raw.githubusercontent.com/multi30k/dataset/{COMMIT}/data/task1/raw"
STEMS = {"train": "train", "dev": "val", "test": "test_2016_flickr"}
SHA256 = {
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test_2016_flickr.fr.gz": "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.fr.gz": "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.fr.gz": "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9",
}


class Multi30k(TranslationProblem):
    vocab_size = 8_000

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        return COMMIT

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        names = [f"{STEMS[split]}.{language}.gz" for language in self.languages]
        source, target = (Download(f"{URL}/{name}", SHA256[name]).fetch(tmp_dir) for name in names)
        return read_aligned(source, target)


@registry.register_problem
class Multi30kEnde(Multi30k):
    """English-German captions: 29,000 pairs, a 1.3 MB download."""

    languages = ("en", "de")


@registry.register_problem
class Multi30kEnfr(Multi30k):
    """English-French captions: 29,000 pairs, a 1.3 MB download."""

    languages = ("en", "fr")
