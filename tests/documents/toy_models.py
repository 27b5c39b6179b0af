"""Models whose translations and alignments are known, so that tests see only what is around."""

import io
import re
import string

import numpy as np

from t2t_repro.config import DecodeHParams
from t2t_repro.documents.document import Document
from t2t_repro.documents.files import read_document
from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.segmenting import Splitter
from t2t_repro.documents.translating import DocumentJob
from t2t_repro.inference.engines.engine import Hypothesis
from t2t_repro.inference.translator import Translator
from t2t_repro.tasks.translation import Task
from t2t_repro.text.vocabulary import Shared

CHARACTERS = (
    string.ascii_letters + string.digits + " .,;:!?'\"()-%&*_#/äöüéÄÖÜÉß今天很好我们去公园。，"
)


class Characters(Shared):
    """Like T5, it reads no `<` or `{`. Only `says` can make it write one."""

    def __init__(self):
        self.symbols, self._pieces = {}, ["<pad>", "</s>", *CHARACTERS]

    def __len__(self):
        return len(self._pieces)

    def encode(self, texts):
        return [[ord(character) for character in text] for text in texts]

    def decode(self, ids):
        return "".join(map(chr, ids))

    def pieces(self):
        return self._pieces


class ToyEngine:
    """`rewrite` gives a sentence's translation. A word attends to the like words of the source."""

    parallel_batches, can_constrain, endings = 1, False, ("", " too", " also")

    def __init__(self, rewrite, dictionary=None):
        self.rewrite, self.dictionary, self.read, self.batches = rewrite, dictionary or {}, [], []
        self.matches = []

    def search(self, sources, hparams, shortlist=None):
        texts = [Characters().decode(ids[:-1]) for ids in sources]
        self.read += texts
        self.batches.append(texts)
        endings = self.endings if hparams.return_beams else [""]
        return [
            [Hypothesis([*map(ord, self.rewrite(text) + ending)], -1.0) for ending in endings]
            for text in texts
        ]

    def search_with_matches(self, wanted, hparams, shortlist=None):
        self.matches += [Characters().decode(own.ids) for own in wanted]
        return self.search([own.source for own in wanted], hparams)

    def log_probs(self, sources, targets):
        return [[-0.1] * len(ids) for ids in targets]

    def attention(self, sources, targets):
        def words(ids):
            text = Characters().decode(ids[:-1]).lower()
            runs = re.findall(r"\w+|\W", text)
            return np.array([run for run in runs for _ in run] + ["<end>"])

        results = []
        for source, target in zip(sources, targets, strict=True):
            meant = np.array([self.dictionary.get(word, word) for word in words(source)])
            results.append((words(target)[:, None] == meant)[None] * (meant != " ") + 1e-4)
        return results


def copying():
    return ToyEngine(str)


def shouting():
    return ToyEngine(str.upper)


def backwards():
    """In capitals, from the last word to the first. A final stop stays last."""

    def rewrite(text):
        body = text.rstrip(".!?")
        return " ".join(reversed(body.upper().split())) + text[len(body) :]

    return ToyEngine(rewrite)


def says(text, **dictionary):
    return ToyEngine(lambda _: text, dictionary)


def job_of(engine, max_length=256, memory_for=None):
    """With no repairs but pasting, which tests/inference has."""
    model = Translator(engine, Task(Characters()), max_length)
    return DocumentJob(model, DecodeHParams(beam_size=1), memory_for)


def translated(
    text, engine, format="text", glossary=(), languages=("en", "de"), max_length=256, memory=None
):
    splitter = Splitter(Characters(), max_length)
    document = Document(text, format, splitter, languages, "file", Glossary(dict(glossary).items()))
    job = job_of(engine, max_length, memory and (lambda _: memory))
    return document.translated(job.translate(document.sentences))


def read(text, format, name, languages, glossary):
    """As a server's model reads. A text with `endless` in it is parsed for ever."""
    while "endless" in text:
        pass
    return Document(text, format, Splitter(Characters(), 256), languages, name, glossary)


def saved(content, engine, format, languages=("en", "de")):
    """From a file's bytes to its translation's."""
    file = read_document(io.BytesIO(content), format, "file", None)
    return file.encoded(translated(file.text, engine, format, languages=languages).text)
