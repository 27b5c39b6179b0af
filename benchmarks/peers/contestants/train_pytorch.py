"""torch.nn.Transformer, set up to compute the same model as fast as it can."""

import warnings
from typing import Any

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from .serving import Spec, Worker, serve_training


class Translator(nn.Module):
    def __init__(self, hparams: dict[str, Any], vocab_size: int) -> None:
        super().__init__()
        hidden, layers = hparams["hidden_size"], hparams["num_hidden_layers"]
        rate, pre_norm = hparams["layer_prepostprocess_dropout"], hparams["norm_position"] == "pre"
        self.embedding = nn.Embedding(vocab_size, hidden)
        nn.init.normal_(self.embedding.weight, std=hidden**-0.5)
        self.dropout = nn.Dropout(rate)
        self.core = nn.Transformer(
            d_model=hidden,
            nhead=hparams["num_heads"],
            num_encoder_layers=layers,
            num_decoder_layers=layers,
            dim_feedforward=hparams["filter_size"],
            dropout=rate,
            batch_first=True,
            norm_first=pre_norm,
        )
        # Left as it is, nn.Transformer would do work that our model does not.
        if not pre_norm:
            self.core.encoder.norm = self.core.decoder.norm = None
        for module in self.core.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = hparams["attention_dropout"]
                module.in_proj_bias = module.out_proj.bias = None
            elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
                module.dropout.p = hparams["relu_dropout"]
        positions = torch.arange(hparams["max_length"])[:, None]
        angles = positions / 10000 ** (torch.arange(0, hidden, 2) / hidden)
        self.positions = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)

    def embed(self, ids: torch.Tensor) -> torch.Tensor:
        scaled = self.embedding(ids) * self.embedding.embedding_dim**0.5
        return self.dropout(scaled + self.positions[: ids.shape[1]])

    def forward(self, inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """The decoder's output, before the projection."""
        padding = inputs == 0
        return self.core(
            self.embed(inputs),
            self.embed(nn.functional.pad(targets[:, :-1], (1, 0))),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(targets.shape[1]),
            tgt_is_causal=True,
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        )


def build(spec: Spec) -> Worker:
    hparams = spec["hparams"]
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    model = Translator(hparams, spec["vocab_size"])
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, (0.9, 0.98), 1e-9, fused=True)

    def summed_loss(hidden: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits, smoothing = hidden @ model.embedding.weight.T, hparams["label_smoothing"]
        return cross_entropy(logits, labels, label_smoothing=smoothing, reduction="sum")

    # Only the loss: compiling the layers too, with dynamic shapes, nearly halves tiny's speed.
    loss_of = torch.compile(summed_loss, dynamic=True) if spec.get("compile") else summed_loss

    def train(buckets: list[Any]) -> float:
        tokens = sum(int((targets != 0).sum()) for _, targets in buckets)
        total = 0.0
        for bucket in buckets:
            inputs, targets = (torch.from_numpy(side).long() for side in bucket)
            real = targets != 0
            with torch.autocast("cpu", torch.bfloat16, hparams["precision"] == "bfloat16"):
                loss = loss_of(model(inputs, targets)[real], targets[real])
            (loss / tokens).backward()
            total += loss.item() / tokens
        optimizer.step()
        optimizer.zero_grad()
        return total

    return train


if __name__ == "__main__":
    serve_training(build)
