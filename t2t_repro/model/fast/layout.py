"""How a batch's tokens lie in memory: padded, or packed so that the dense layers skip the padding.

Only attention needs sentences side by side, and it moves every token anyway to part the heads.
So packing adds no pass over the activations but one in the gradient.
"""

from typing import NamedTuple

import tensorflow as tf  # keras's `take` spends five more ops on negative indices
from keras import KerasTensor as Tensor, ops

from t2t_repro.model.fast.kernels import as_rows
from t2t_repro.text.vocabulary import PAD_ID

ROUNDING = 16  # of the number of packed tokens: oneDNN generates code for each new shape


class Layout:
    """The plain one: [batch, length, n], with padding at the end of each row."""

    def pack(self, x: Tensor) -> Tensor:
        """From [batch, length, n] to this layout."""
        return x

    def unpack(self, x: Tensor) -> Tensor:
        return x

    def split_heads(self, x: Tensor, heads: int, batch_of: Tensor | None = None) -> Tensor:
        """From this layout, with n = heads * size, to [batch, heads, length, size].

        If `batch_of` has fewer rows than x, neighbouring rows of x are joined into one.
        """
        batch = ops.shape(x if batch_of is None else batch_of)[0]
        return ops.transpose(ops.reshape(x, (batch, -1, heads, x.shape[-1] // heads)), (0, 2, 1, 3))

    def join_heads(self, x: Tensor) -> Tensor:
        """As rows, [tokens, heads * size]."""
        return ops.reshape(ops.transpose(x, (0, 2, 1, 3)), (-1, x.shape[1] * x.shape[3]))


PADDED = Layout()


class Packed(Layout):
    """[1, tokens, n]: the real tokens, and a little padding to round their number.

    When unpacked, the rest of the padding holds copies of real tokens, and passes no gradient back.
    That is exact, as no real token attends to padding.
    """

    def __init__(self, ids: Tensor, heads: int) -> None:
        self.batch, self.length = ops.shape(ids)
        padding = ops.cast(ops.reshape(ids, (-1,)) == PAD_ID, "int32")
        spare = ROUNDING - ops.sum(1 - padding) % ROUNDING  # never 0: padding alone keeps a row
        kept = ops.cumsum(padding) * padding <= spare  # real tokens, and the first padding
        places = ops.cast(ops.nonzero(kept)[0], "int32")
        ranks = ops.maximum(ops.cumsum(ops.cast(kept, "int32")) - 1, 0)
        self._tokens = _Moves(places, ranks, kept)

        # The same, with a row for each head of each token.
        head, each = ops.arange(heads), (self.batch, 1, self.length)
        # A token's place in [batch, length] becomes its first head's in [batch, heads, length].
        first_heads = places + places // self.length * self.length * (heads - 1)
        self._heads = _Moves(
            ops.reshape(first_heads[:, None] + head * self.length, (-1,)),
            ops.reshape(ops.reshape(ranks, each) * heads + head[:, None], (-1,)),
            ops.reshape(ops.tile(ops.reshape(kept, each), (1, heads, 1)), (-1,)),
        )

    def pack(self, x: Tensor) -> Tensor:
        return ops.expand_dims(self._tokens.pack(as_rows(x)), 0)

    def unpack(self, x: Tensor) -> Tensor:
        rows = self._tokens.unpack(as_rows(x))
        return ops.reshape(rows, (self.batch, self.length, x.shape[-1]))

    def split_heads(self, x: Tensor, heads: int, batch_of: Tensor | None = None) -> Tensor:
        size = x.shape[-1] // heads
        rows = self._heads.unpack(ops.reshape(x, (-1, size)))
        return ops.reshape(rows, (self.batch, heads, self.length, size))

    def join_heads(self, x: Tensor) -> Tensor:
        rows = self._heads.pack(as_rows(x))
        return ops.reshape(rows, (-1, x.shape[1] * x.shape[3]))


class _Moves(NamedTuple):
    """Between packed and padded rows. Each way is the other's gradient: no scatter is needed."""

    places: Tensor  # of each packed row among the padded ones
    ranks: Tensor  # of each padded row among the packed ones
    kept: Tensor  # whether a padded row is among them

    def pack(self, rows: Tensor) -> Tensor:
        def back(upstream: Tensor) -> Tensor:
            kept = ops.cast(ops.expand_dims(self.kept, 1), upstream.dtype)
            return tf.gather(upstream, self.ranks) * kept

        return ops.custom_gradient(lambda x: (tf.gather(x, self.places), back))(rows)

    def unpack(self, rows: Tensor) -> Tensor:
        def back(upstream: Tensor) -> Tensor:
            return tf.gather(upstream, self.places)

        return ops.custom_gradient(lambda x: (tf.gather(x, self.ranks), back))(rows)
