"""eole's own beam search, on one batch with all the cores."""

import torch
from eole.config.run import PredictConfig
from eole.predict import GNMTGlobalScorer, Translator

from .eole_model import transformer
from .serving import Spec, Worker, serve

EOS_ID = 1


def build(spec: Spec) -> Worker:
    model, vocabs, config = transformer(spec)
    search = PredictConfig(
        model_path="unused",
        src="unused",
        self_attn_backend="pytorch",
        beam_size=spec["hparams"]["beam_size"],
        min_length=spec["length"],
        max_length=spec["length"],
        max_length_ratio=0,
    )
    scorer = GNMTGlobalScorer.from_config(search)
    translator = Translator(model.eval(), vocabs, search, config.model, -1, scorer)

    def decode(sources: list[list[int]]) -> int:
        inputs = torch.tensor([[*ids, EOS_ID] for ids in sources])
        batch = {"src": inputs, "srclen": inputs.count_nonzero(dim=1)}
        return sum(len(best) for [best] in translator.predict_batch(batch, False)["predictions"])

    return decode


if __name__ == "__main__":
    serve(build)
