"""One self-attention layer of base size, forward and backward: full against restricted."""

import argparse
import resource
import statistics
import time

import psutil

from t2t_repro.base.runtime import own_the_process, start_tensorflow

from .data_at_scale import in_a_fresh_process

HIDDEN, HEADS = 512, 8
ROUNDS = 5


def measure(length: int, radius: int) -> tuple[float, int]:
    """The median seconds, and the peak memory beyond what a short sequence leaves in use."""
    own_the_process()
    start_tensorflow()
    import tensorflow as tf

    from t2t_repro.layers import SelfAttention

    layer = SelfAttention(HEADS, HIDDEN // HEADS, HIDDEN // HEADS, radius=radius)
    layer.build((None, None, HIDDEN))

    @tf.function(input_signature=[tf.TensorSpec([None, None, HIDDEN])], autograph=False)
    def gradients(x: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = tf.reduce_sum(layer(x) ** 2)
        return tape.gradient(total, [x, *layer.trainable_weights])

    gradients(tf.ones([1, 2, HIDDEN]))
    before, x, times = psutil.Process().memory_info().rss, tf.random.normal([1, length, HIDDEN]), []
    for _ in range(1 + ROUNDS):
        began = time.perf_counter()
        gradients(x)
        times.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts kibibytes
    return statistics.median(times[1:]), peak - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--radius", type=int, default=64)
    parser.add_argument("--lengths", type=int, nargs="+", default=[2**n for n in range(8, 14)])
    flags = parser.parse_args()
    print("| Length | Full: time | Restricted: time | Ratio | Full: memory | Restricted: memory |")
    print("|---" * 6 + "|")
    for length in flags.lengths:
        (full, full_bytes), (band, band_bytes) = (
            in_a_fresh_process(measure, length, radius)[0] for radius in (0, flags.radius)
        )
        print(
            f"| {length:,} | {full * 1000:,.0f} ms | {band * 1000:,.0f} ms | {full / band:.1f} "
            f"| {full_bytes / 1e6:,.0f} MB | {band_bytes / 1e6:,.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
