"""The hyperparameters of training and of decoding. docs/hparams.md describes each one."""

import dataclasses
from typing import Annotated, Any, Literal

from t2t_repro.base.errors import UserError
from t2t_repro.base.settings import LARGE, Bounds, Settings, validated

MAX_BEAM_SIZE = 1000
MAX_FORCED_LENGTH = 1000
REWARDED_NGRAM = 4  # a subword that ends so many of a memory's match gets all of its reward
MAX_SCORED_LENGTH = 2048  # a pair cannot be scored in parts, and attention's memory is quadratic

Count = Annotated[int, Bounds(ge=0, lt=LARGE)]
Positive = Annotated[int, Bounds(ge=1, lt=LARGE)]
Fraction = Annotated[float, Bounds(ge=0, lt=1)]
Rate = Annotated[float, Bounds(ge=0, lt=LARGE)]
Epsilon = Annotated[float, Bounds(ge=1e-30, lt=LARGE)]
Alpha = Annotated[float, Bounds(ge=0, lt=10)]
ExtraLength = Annotated[int, Bounds(ge=0, lt=10_000)]
LengthRatio = Annotated[int, Bounds(ge=0, lt=10)]
NgramSize = Annotated[int, Bounds(ge=0, lt=100)]
Added = Annotated[
    dict[str, bool | int | float | str],
    Bounds("numbers, text or booleans, given to add_hparam"),
]
Positions = Literal["sinusoidal", "learned", "timing", "sines_first", "rotary", "relative", "none"]


@dataclasses.dataclass(kw_only=True)
class Architecture(Settings):
    """Section 3: the settings that trained weights depend on."""

    num_hidden_layers: Positive = 6  # N, in each stack
    hidden_size: Positive = 512  # d_model
    filter_size: Positive = 2048  # d_ff
    num_heads: Positive = 8  # h
    attention_key_channels: Count = 0  # h * d_k; 0 means hidden_size
    attention_value_channels: Count = 0  # h * d_v; 0 means hidden_size
    attention_radius: Count = 0  # r of section 4; 0 means no restriction
    norm_position: Literal["post", "pre"] = "post"
    norm_epsilon: Epsilon = 1e-6
    pos: Positions = "sinusoidal"
    shared_embedding_and_softmax_weights: bool = True
    use_target_space_embedding: bool = False  # tensor2tensor's; not in the paper
    feed_next_word: bool = False  # for parsing; not the paper's

    # Later models' parts, all off in the paper's.
    decoder_only: bool = False  # the trainer sets it for a language model
    num_encoder_layers: Count = 0  # 0 means num_hidden_layers
    num_decoder_layers: Count = 0
    activation: Literal["relu", "gelu", "gelu_erf", "swish"] = "relu"
    gated_ffn: bool = False
    norm_type: Literal["layer", "rms"] = "layer"
    attention_bias: bool = False
    ffn_bias: bool = True
    softmax_bias: bool = False
    shared_embedding: bool = False  # by source and target, where the softmax has its own
    learned_start: bool = False  # the decoder's first input is padding's row, and not zeros
    start_id: Count = 0  # if not 0, the decoder's first input is this subword's row
    scale_embedding: bool = True  # by √d_model
    embedding_norm: bool = False  # after the positions are added
    position_offset: Annotated[int, Bounds(ge=0, lt=100)] = 0  # the first subword's position
    source_tag_last: bool = False  # the encoder reads a source's first id after its end


@dataclasses.dataclass(kw_only=True)
class HParams(Architecture):
    """How to learn a problem. The defaults are the paper's base model.

    A run saved before a field existed gets the field's default, so a new field's default must
    keep the old behaviour, or else `stored` must supply the old value.
    """

    # Batches (section 5.1).
    tokens_per_update: Positive = 25_000  # real target tokens
    tokens_per_bucket: Positive = 3_125  # of one length, in an update
    update_scales_with_replicas: bool = False  # tokens_per_update is then for each replica
    max_length: Annotated[int, Bounds(ge=2, lt=LARGE)] = 256
    max_input_seq_length: Count = 0  # text2text cuts its inputs here; 0 means max_length
    count_longer_side: bool = False  # in the first two, where targets are much shorter than inputs

    # Hardware. These change memory and speed, and what is learned only by rounding.
    batch_size: Positive = 6144  # padded tokens on one replica at a time
    xla: Literal["auto", "on", "off", "gpu"] = "auto"
    xla_shapes: Positive = 16  # fewer compile sooner, and have more padding
    precision: Literal["auto", "bfloat16", "float16", "float32"] = "auto"

    # The optimizer (section 5.3).
    train_steps: Positive = 100_000
    optimizer: Literal["adam", "muon"] = "adam"
    optimizer_adam_beta1: Fraction = 0.9
    optimizer_adam_beta2: Fraction = 0.98
    optimizer_adam_epsilon: Epsilon = 1e-9
    optimizer_muon_update_size: Rate = 0.2  # root mean square, at rate 1
    learning_rate_schedule: str = "inverse_sqrt"  # or linear, cosine, constant, or a user's own
    learning_rate: Rate | None = None  # the peak; None means the paper's
    learning_rate_warmup_steps: Positive = 4000
    optimizer_weight_decay: Rate = 0.0  # decoupled; not the paper's
    clip_grad_norm: Rate = 0.0  # 0 means no clipping, as in the paper
    embedding_init: Literal["random", "cooccurrence"] = "random"  # the paper's are random
    output_init: Literal["random", "zeros"] = "random"  # of each sublayer's last matrix
    freeze: str = ""  # patterns of the names of weights that are not to be trained

    # Regularisation (section 5.4).
    layer_prepostprocess_dropout: Fraction = 0.1
    attention_dropout: Fraction = 0.0
    relu_dropout: Fraction = 0.0
    label_smoothing: Fraction = 0.1
    subword_dropout: Fraction = 0.0  # not the paper's
    input_dropout: Fraction = 0.0  # of whole tokens, for text2text
    both_directions_steps: Count = 0  # for about so many, half of the pairs are reversed
    r_drop_alpha: Rate = 0.0  # 0 means one pass, as in the paper

    # Averaging and decoding (section 6.1).
    checkpoint_steps: Positive = 1500
    average_checkpoints: Positive = 5
    beam_size: Positive = 4
    alpha: Alpha = 0.6
    extra_length: ExtraLength = 50
    length_ratio: LengthRatio = 1
    length_offset: Count = 5
    allow_unk: bool = True
    early_stopping: bool = False
    no_repeat_ngram_size: NgramSize = 0
    min_length: ExtraLength = 0

    added: Added = dataclasses.field(default_factory=dict)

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
            value = validated(f"hparam {name}", value, self._type(name))
            name, value = "added", self.added | {name: value}
        super().__setattr__(name, value)

    def _types(self) -> dict[str, Any]:
        added = vars(self).get("added", {})
        return super()._types() | {name: type(value) for name, value in added.items()}

    def names(self) -> list[str]:
        return [name for name in self._types() if name != "added"]

    def layers(self, stack: str) -> int:
        """N of the "encoder" or the "decoder"."""
        if self.decoder_only and stack == "encoder":
            return 0
        return getattr(self, f"num_{stack}_layers") or self.num_hidden_layers

    def embeddings(self) -> list[str]:
        """The names of the source's, the target's and the softmax's."""
        if self.shared_embedding_and_softmax_weights:
            return ["embedding"] * 3
        own = ["source_embedding", "target_embedding"]
        is_one = self.shared_embedding or self.decoder_only
        return [*(["embedding"] * 2 if is_one else own), "softmax"]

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
        if self.max_input_seq_length == 1 or self.max_input_seq_length > self.max_length:
            raise UserError(
                f"max_input_seq_length={self.max_input_seq_length} must be from 2 to "
                f"max_length={self.max_length}. For longer inputs, raise that too."
            )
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
        values = {name: getattr(self, name) for name in names}
        return DecodeHParams(**values, max_input_size=self.max_input_seq_length or -1)


@dataclasses.dataclass
class DecodeHParams(Settings):
    """How to search for translations, and which to return."""

    beam_size: Positive = 4  # 1 is greedy
    alpha: Alpha = 0.6  # the length penalty's exponent
    extra_length: ExtraLength = 50  # beyond the input's length
    constrained: bool = True  # a parser writes only well-formed trees
    repair: bool = False  # commands turn it on for one best translation between two languages
    return_beams: bool = False
    write_beam_scores: bool = False
    batch_tokens: Positive = 32_768  # sentences * beam_size * length limit
    length_ratio: LengthRatio = 1  # of the input's length, in the limit; 0 forces an end there
    length_offset: Count = 5  # in the penalty; 0 divides by length ** alpha
    allow_unk: bool = True  # whether the unknown piece may be written
    early_stopping: bool = False  # stop once beam_size hypotheses have ended
    no_repeat_ngram_size: NgramSize = 0  # in pieces; 0 allows repeats
    min_length: ExtraLength = 0  # in pieces, before the end
    max_input_size: Annotated[int, Bounds(ge=-1, lt=LARGE)] = -1  # text2text cuts its input here
    sampling_method: Literal["argmax", "random"] = "argmax"
    sampling_temp: Annotated[float, Bounds(ge=1e-3, lt=1000)] = 1.0
    sampling_keep_top_k: Annotated[int, Bounds(ge=-1, lt=LARGE)] = -1  # -1 and 0 keep every piece
    seed: Count = 0  # of the samples

    @property
    def samples(self) -> bool:
        return self.sampling_method == "random"

    @property
    def gives_one_best(self) -> bool:
        return not (self.samples or self.return_beams or self.write_beam_scores)

    def name(self) -> str:
        if self.samples:
            return "sampled"
        name = "greedy" if self.beam_size == 1 else f"beam {self.beam_size}"
        return f"{name}, repaired" if self.repair else name

    def limit(self, input_length: Any) -> Any:
        """The most pieces that an output may have."""
        return self.length_ratio * input_length + self.extra_length

    def check(self) -> None:
        for name in ("sampling_temp", "sampling_keep_top_k", "seed"):
            if not self.samples and getattr(self, name) != getattr(DecodeHParams, name):
                raise UserError(f"{name} is for sampling. Give sampling_method=random with it.")
        if not self.length_ratio and self.extra_length < 3:
            raise UserError("with length_ratio=0, extra_length is the whole limit. Give 3 or more.")
        if self.beam_size > MAX_BEAM_SIZE:
            raise UserError(f"beam_size={self.beam_size} is over the limit of {MAX_BEAM_SIZE:,}.")
        # Log-probability falls in a line. A penalty that grows faster always rewards going on.
        if self.beam_size > 1 and self.alpha > 1 and self.extra_length > MAX_FORCED_LENGTH:
            raise UserError(
                f"extra_length={self.extra_length} is over the limit of {MAX_FORCED_LENGTH:,} for "
                f"alpha={self.alpha:g}: above 1, every search runs to its full length. "
                "Lower either."
            )
