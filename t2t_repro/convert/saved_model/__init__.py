"""Writing a SavedModel."""

from pathlib import Path

import tensorflow as tf

from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.convert.saved_model.parser import TextToTree
from t2t_repro.convert.saved_model.servables import IdsToIds, PromptToText, Servable, TextToText
from t2t_repro.inference.engines.shortlist import Shortlist
from t2t_repro.model.transformer import Transformer
from t2t_repro.tasks.language_model.task import LanguageModelling
from t2t_repro.tasks.parsing.task import Parsing
from t2t_repro.tasks.text2text import Text2Text
from t2t_repro.tasks.translation import Task

TEXT_SERVABLES: dict[type[Task], type[Servable]] = {
    Task: TextToText,
    Text2Text: TextToText,
    LanguageModelling: PromptToText,
    Parsing: TextToTree,
}


def write(
    model: Transformer,
    task: Task,
    search: DecodeHParams,
    of_ids: bool,
    path: Path,
    shortlist: Shortlist | None = None,
) -> None:
    servable = (IdsToIds if of_ids else TEXT_SERVABLES[type(task)])(model, search, task, shortlist)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    try:
        tf.saved_model.save(servable, str(path), {"serving_default": servable.serve}, options)
    except tf.errors.OpError as error:
        cause = error.message.splitlines()[-1].rpartition("; ")[2].partition(" [")[0]
        raise UserError(f"could not write the export in {path.parent}: {cause}") from None
