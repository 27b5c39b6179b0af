"""The hyperparameters of training and of decoding. docs/hparams.md describes each one."""

import dataclasses
from typing import Any, Literal

from t2t_repro.base.errors import UserError
from t2t_repro.base.settings import Settings, bounded, field_for

MAX_BEAM_SIZE = 1000
MAX_FORCED_LENGTH = 1000

Positions = Literal["sinusoidal", "learned", "timing", "sines_first", "rotary", "relative"]


@dataclasses.dataclass(kw_only=True)
class Architecture(Settings):
    """Section 3: the settings that trained weights depend on."""

    num_hidden_layers: int = bounded(6, at_least=1)  # N, in each stack
    hidden_size: int = bounded(512, at_least=1)  # d_model
    filter_size: int = bounded(2048, at_least=1)  # d_ff
    num_heads: int = bounded(8, at_least=1)  # h
    attention_key_channels: int = bounded(0, at_least=0)  # h * d_k; 0 means hidden_size
    attention_value_channels: int = bounded(0, at_least=0)  # h * d_v; 0 means hidden_size
    attention_radius: int = bounded(0, at_least=0)  # r of section 4; 0 means no restriction
    norm_position: Literal["post", "pre"] = "post"
    norm_epsilon: float = bounded(1e-6, at_least=1e-30)
    pos: Positions = "sinusoidal"
    shared_embedding_and_softmax_weights: bool = True
    use_target_space_embedding: bool = False  # tensor2tensor's; not in the paper
    feed_next_word: bool = False  # for parsing; not the paper's

    # Later models' parts, all off in the paper's.
    num_encoder_layers: int = bounded(0, at_least=0)  # 0 means num_hidden_layers
    num_decoder_layers: int = bounded(0, at_least=0)
    activation: Literal["relu", "gelu", "swish"] = "relu"
    gated_ffn: bool = False
    norm_type: Literal["layer", "rms"] = "layer"
    attention_bias: bool = False
    ffn_bias: bool = True
    softmax_bias: bool = False
    shared_embedding: bool = False  # by source and target, where the softmax has its own
    learned_start: bool = False  # the decoder's first input is padding's row, and not zeros


@dataclasses.dataclass(kw_only=True)
class HParams(Architecture):
    """How to learn a problem. The defaults are the paper's base model.

    A run saved before a field existed gets the field's default, so a new field's default must
    keep the old behaviour, or else `stored` must supply the old value.
    """

    # Batches (section 5.1).
    tokens_per_update: int = bounded(25_000, at_least=1)  # real target tokens
    tokens_per_bucket: int = bounded(3_125, at_least=1)  # of one length, in an update
    update_scales_with_replicas: bool = False  # tokens_per_update is then for each replica
    max_length: int = bounded(256, at_least=2)

    # Hardware. These change memory and speed, and what is learned only by rounding.
    batch_size: int = bounded(6144, at_least=1)  # padded tokens on one replica at a time
    xla: Literal["auto", "on", "off", "gpu"] = "auto"
    xla_shapes: int = bounded(16, at_least=1)  # fewer compile sooner, and have more padding
    precision: Literal["auto", "bfloat16", "float16", "float32"] = "auto"

    # The optimizer (section 5.3).
    train_steps: int = bounded(100_000, at_least=1)
    optimizer: Literal["adam", "muon"] = "adam"
    optimizer_adam_beta1: float = bounded(0.9, at_least=0, below=1)
    optimizer_adam_beta2: float = bounded(0.98, at_least=0, below=1)
    optimizer_adam_epsilon: float = bounded(1e-9, at_least=1e-30)
    optimizer_muon_update_size: float = bounded(0.2, at_least=0)  # root mean square, at rate 1
    learning_rate_schedule: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    learning_rate: float | None = bounded(None, at_least=0)  # the peak; None means the paper's
    learning_rate_warmup_steps: int = bounded(4000, at_least=1)
    optimizer_weight_decay: float = bounded(0.0, at_least=0)  # decoupled; not the paper's
    clip_grad_norm: float = bounded(0.0, at_least=0)  # 0 means no clipping, as in the paper

    # Regularisation (section 5.4).
    layer_prepostprocess_dropout: float = bounded(0.1, at_least=0, below=1)
    attention_dropout: float = bounded(0.0, at_least=0, below=1)
    relu_dropout: float = bounded(0.0, at_least=0, below=1)
    label_smoothing: float = bounded(0.1, at_least=0, below=1)
    subword_dropout: float = bounded(0.0, at_least=0, below=1)  # not the paper's
    r_drop_alpha: float = bounded(0.0, at_least=0)  # 0 means one pass, as in the paper

    # Averaging and decoding (section 6.1).
    checkpoint_steps: int = bounded(1500, at_least=1)
    average_checkpoints: int = bounded(5, at_least=1)
    beam_size: int = bounded(4, at_least=1)
    alpha: float = bounded(0.6, at_least=0, below=10)
    extra_length: int = bounded(50, at_least=0, below=10_000)
    length_ratio: int = bounded(1, at_least=1, below=10)
    length_offset: int = bounded(5, at_least=0)
    allow_unk: bool = True
    early_stopping: bool = False
    no_repeat_ngram_size: int = bounded(0, at_least=0, below=100)

    added: dict[str, Any] = dataclasses.field(default_factory=dict)  # by `add_hparam`

    @classmethod
    def stored(cls, fields: dict[str, Any]) -> "HParams":
        """Format 1 compiled 40 shapes on any GPU, and its runs' dropout masks depend on that."""
        if "xla_shapes" not in fields:
            xla = fields.get("xla", "auto")
            fields = fields | {"xla_shapes": 40, "xla": "gpu" if xla == "auto" else xla}
        return cls().updated(fields)

    def add_hparam(self, name: str, value: bool | int | float | str) -> None:
        """A setting for a model of your own, of the type of this first value."""
        if not name.isidentifier() or name.startswith("_") or hasattr(self, name):
            raise UserError(f"add_hparam: the name {name!r} is taken, or is not a name.")
        self.added = self.added | {name: value}

    def __getattr__(self, name: str) -> Any:
        if name not in (added := vars(self).get("added", {})):
            raise AttributeError(f"no hparam {name}. A set must add it with add_hparam.")
        return added[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("added", {}):
            self._check(name, value)
            name, value = "added", self.added | {name: self._fields()[name].type(value)}
        super().__setattr__(name, value)

    def _fields(self) -> dict[str, Any]:
        added = vars(self).get("added", {})
        return super()._fields() | {name: field_for(value) for name, value in added.items()}

    def names(self) -> list[str]:
        return [name for name in self._fields() if name != "added"]

    def layers(self, stack: str) -> int:
        """N of the "encoder" or the "decoder"."""
        return getattr(self, f"num_{stack}_layers") or self.num_hidden_layers

    def embeddings(self) -> list[str]:
        """The names of the source's, the target's and the softmax's."""
        if self.shared_embedding_and_softmax_weights:
            return ["embedding"] * 3
        own = ["source_embedding", "target_embedding"]
        return [*(["embedding"] * 2 if self.shared_embedding else own), "softmax"]

    @property
    def key_size(self) -> int:
        """d_k."""
        return (self.attention_key_channels or self.hidden_size) // self.num_heads

    @property
    def value_size(self) -> int:
        """d_v."""
        return (self.attention_value_channels or self.hidden_size) // self.num_heads

    def check(self) -> None:
        for channels in ("attention_key_channels", "attention_value_channels"):
            name = channels if getattr(self, channels) else "hidden_size"
            size = getattr(self, name)
            if size % self.num_heads:
                fitting = [str(heads) for heads in range(1, 65) if size % heads == 0]
                raise UserError(
                    f"num_heads={self.num_heads} does not divide {name}={size}. "
                    f"Change {name}, or choose num_heads from {', '.join(fitting)}."
                )
        if self.pos == "rotary" and self.key_size % 2:
            raise UserError(f"pos=rotary turns pairs of channels, but d_k={self.key_size} is odd.")
        if self.batch_size < self.max_length:
            raise UserError(
                f"batch_size={self.batch_size} cannot hold one sentence of "
                f"max_length={self.max_length}. It counts tokens, not sentences: "
                "raise it, or lower max_length."
            )

    def architecture(self) -> list[str]:
        """What cannot change within a run. `max_length` is the height of a table of positions."""
        table = ["max_length"] * (self.pos == "learned")
        return [*Architecture.__dataclass_fields__, *table, *self.added]

    def on_replicas(self, replicas: int) -> "HParams":
        """With `tokens_per_update` as the whole update's."""
        tokens = self.tokens_per_update * (replicas if self.update_scales_with_replicas else 1)
        return self.updated({"tokens_per_update": tokens, "update_scales_with_replicas": False})

    def decoding(self) -> "DecodeHParams":
        """This set's defaults for decoding."""
        names = DecodeHParams.__dataclass_fields__.keys() & HParams.__dataclass_fields__.keys()
        return DecodeHParams(**{name: getattr(self, name) for name in names})


@dataclasses.dataclass
class DecodeHParams(Settings):
    """How to search for translations, and which to return."""

    beam_size: int = bounded(4, at_least=1)  # 1 is greedy
    alpha: float = bounded(0.6, at_least=0, below=10)  # the length penalty's exponent
    extra_length: int = bounded(50, at_least=0, below=10_000)  # beyond the input's length
    constrained: bool = True  # a parser writes only well-formed trees
    return_beams: bool = False
    write_beam_scores: bool = False
    batch_tokens: int = bounded(32_768, at_least=1)  # sentences * beam_size * length limit
    length_ratio: int = bounded(1, at_least=1, below=10)  # of the input's length, in the limit
    length_offset: int = bounded(5, at_least=0)  # in the penalty; 0 divides by length ** alpha
    allow_unk: bool = True  # whether the unknown piece may be written
    early_stopping: bool = False  # stop once beam_size hypotheses have ended
    no_repeat_ngram_size: int = bounded(0, at_least=0, below=100)  # in pieces; 0 allows repeats
    sampling_method: Literal["argmax", "random"] = "argmax"
    sampling_temp: float = bounded(1.0, at_least=1e-3, below=1000)
    sampling_keep_top_k: int = bounded(-1, at_least=-1)  # -1 and 0 keep every piece
    seed: int = bounded(0, at_least=0)  # of the samples

    @property
    def samples(self) -> bool:
        return self.sampling_method == "random"

    def name(self) -> str:
        if self.samples:
            return "sampled"
        return "greedy" if self.beam_size == 1 else f"beam {self.beam_size}"

    def limit(self, input_length: Any) -> Any:
        """The most pieces that an output may have."""
        return self.length_ratio * input_length + self.extra_length

    def check(self) -> None:
        for name in ("sampling_temp", "sampling_keep_top_k", "seed"):
            if not self.samples and getattr(self, name) != getattr(DecodeHParams, name):
                raise UserError(f"{name} is for sampling. Give sampling_method=random with it.")
        if self.beam_size > MAX_BEAM_SIZE:
            raise UserError(f"beam_size={self.beam_size} is over the limit of {MAX_BEAM_SIZE:,}.")
        # Log-probability falls in a line. A penalty that grows faster always rewards going on.
        if self.beam_size > 1 and self.alpha > 1 and self.extra_length > MAX_FORCED_LENGTH:
            raise UserError(
                f"extra_length={self.extra_length} is over the limit of {MAX_FORCED_LENGTH:,} for "
                f"alpha={self.alpha:g}: above 1, every search runs to its full length. "
                "Lower either."
            )
