import functools
import http.server
import json
import threading
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

import t2t_repro
from t2t_repro import UserError, registry
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.sources import Sources
from t2t_repro.text.pairs import references_of


class Notes(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    url = ""

    def _info(self):
        answers = tfds.features.Sequence({"text": tfds.features.Text()})
        features = {"en": tfds.features.Text(), "de": tfds.features.Text(), "answers": answers}
        features["mood"] = tfds.features.ClassLabel(names=["sad", "glad"])
        return self.dataset_info_from_configs(features=tfds.features.FeaturesDict(features))

    def _split_generators(self, downloads):
        numbers = json.loads(downloads.download(self.url).read_text())
        return {split: self._generate_examples(own, split) for split, own in numbers.items()}

    def _generate_examples(self, numbers, split):
        for n in numbers:
            texts = {"en": f"Note {n}.\nIt is short.", "de": f"Notiz {n} ist kürzer."}
            answers = {"text": [f"a{n}", f"b{n}"]}
            yield n, texts | {"answers": answers, "mood": -1 if split == "test" else n % 2}


@pytest.fixture(autouse=True)
def _on_a_local_server(monkeypatch):
    Path("notes.json").write_text(json.dumps({"train": [*range(60)], "test": [70, 71]}))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path.cwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(Notes, "url", f"http://127.0.0.1:{server.server_port}/notes.json")
        yield
        server.shutdown()


def generated(features):
    task = registry.problem("tfds", Sources(tfds_name="notes", languages=features)).task
    data = DataDirectory.open(
        t2t_repro.generate_data("tfds", tfds_name="notes", languages=features)
    )
    return task, data.pair_counts, list(data.held_out("dev")), list(data.held_out("test"))


def test_the_features_decide_the_task():
    task, counts, dev, test = generated("en,mood")
    assert (task, counts["train"], test) == ("text2text", 57, [])
    assert all(mood == ["sad", "glad"][int(text[5:7].strip(".")) % 2] for text, mood in dev)
    task, _, _, test = generated("de,en")
    assert (task, min(test)) == ("translation", ("Notiz 70 ist kürzer.", "Note 70. It is short."))
    assert references_of(min(generated("de,answers/text")[3])[1]) == ["a70", "b70"]
    task, _, _, [(_, text)] = generated("en")
    assert (task, "Note 70.\nIt is short.\n" in text) == ("language_model", True)

    hparams = "num_hidden_layers=1,hidden_size=8,num_heads=1"
    flags = {"problem": "tfds", "tfds_name": "notes", "languages": "en,mood", "hparams": hparams}
    run = t2t_repro.train(**flags, train_steps=1, local_eval_frequency=0)
    assert run.name == "tfds-transformer_text2text"
    assert t2t_repro.train(output_dir=run, train_steps=2, local_eval_frequency=0) == run


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "needs --tfds_name"),
        ({"tfds_name": "notse"}, "notes"),
        ({"tfds_name": "notes"}, "has the features .*answers/text"),
        ({"tfds_name": "notes", "languages": "en,title"}, "has the features"),
        ({"tfds_name": "notes:9.0.0", "languages": "en,de"}, "--tfds_name=notes:9"),
    ],
)
def test_a_wrong_name_is_refused_with_the_right_ones(flags, message):
    with pytest.raises(UserError, match=message):
        t2t_repro.generate_data("tfds", **flags)


def test_a_download_that_fails_is_a_short_error():
    Path("notes.json").unlink()
    with pytest.raises(UserError, match="could not be prepared"):
        generated("en,de")
