"""What t2t-attention draws, for a sentence and the translation that the page shows."""

import dataclasses
import functools
from typing import TYPE_CHECKING

from t2t_repro.analysis import attention
from t2t_repro.analysis.attention import Attention, Choice
from t2t_repro.analysis.attention_pictures import page_of
from t2t_repro.inference import style
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import Run
from t2t_repro.server.reading import Wording
from t2t_repro.tasks.translation import Task

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer


@dataclasses.dataclass(eq=False)
class AttentionPages:
    run: Run
    checkpoint: Checkpoint
    task: Task

    def __call__(self, wording: Wording, translation: str) -> str:
        vocabulary, target = self.task.vocabulary, translation
        for mark in wording.marks:
            target = target.replace(mark, "", 1)
        for name, markup in sorted(wording.placeholders.items(), key=lambda own: -len(own[1])):
            target = target.replace(markup, name, 1)
        source = style.as_read(wording.query.text, vocabulary.source)
        target = style.as_read(" ".join(target.split()), vocabulary.target)
        inputs = attention.source_ids(source, vocabulary, "the sentence", wording.query.languages)
        outputs = attention.sentence_ids(target, vocabulary.target, "its translation")
        named = functools.partial(_named, placeholders=wording.placeholders)
        kinds = {
            kind: Attention(named(own.queries), named(own.keys), own.weights)
            for kind, own in attention.observe(self._model, self.task, inputs, outputs).items()
        }
        choice = Choice.checked(self.run.settings.hparams)
        sentence = attention.Sentence(wording.source, " ".join(translation.split()), kinds)
        return page_of(sentence, choice, self.checkpoint.describe())

    @functools.cached_property
    def _model(self) -> "Transformer":
        """An engine does not show its heads, so for this alone a Keras model is loaded."""
        return self.task.load_model(self.run.settings.hparams, self.checkpoint)


def _named(labels: list[str], placeholders: dict[str, str]) -> list[str]:
    """With the user's own words for each placeholder, which may have taken several subwords."""
    labels, words = list(labels), list[list[int]]()
    for at, label in enumerate(labels):
        if words and label[0] == "-" and label[1:].isalnum():
            words[-1].append(at)
        else:
            words.append([at])
    for first, *rest in words:
        if markup := placeholders.get(labels[first] + "".join(labels[at][1:] for at in rest)):
            labels[first] = markup if len(markup) <= 30 else f"{markup[:29]}…"
            for at in rest:
                labels[at] = attention.NO_TEXT
    return labels
