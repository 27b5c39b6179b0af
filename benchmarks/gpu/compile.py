"""Compiles the forward and backward pass for an A100 and an H100, with no GPU, on JAX's XLA."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.peers.environments import python_of, variables
from t2t_repro import registry
from t2t_repro.base.runtime import start_tensorflow
from t2t_repro.data.batches import padding

CARDS = ("A100", "H100")
WITHOUT_A_DEVICE = {
    "JAX_PLATFORMS": "cpu",
    "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
    # Both would have to try their kernels.
    "XLA_FLAGS": "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false",
}


def compiled(text: str, card: str) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(text, file=file, flush=True)
        command = [
            str(python_of("jax-cuda")),
            "-m",
            "benchmarks.gpu.absent_device",
            card,
            file.name,
        ]
        return json.loads(subprocess.check_output(command, env=variables(WITHOUT_A_DEVICE)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hparams_set", default="transformer_big")
    parser.add_argument("--hparams", default="precision=bfloat16")
    parser.add_argument("--data_dir", type=Path, default="t2t_data")
    parser.add_argument("--largest", action="store_true", help="also the shape that needs most")
    flags = parser.parse_args()
    start_tensorflow()
    from t2t_repro.data.batches import Shape
    from t2t_repro.training import cost

    from .programs import Programs

    hparams = registry.hparams(flags.hparams_set).overridden(flags.hparams)
    programs = Programs(hparams, flags.data_dir)
    step, typical = programs.step, programs.typical

    def estimate(shape: Shape) -> int:
        return cost.pass_bytes(hparams, step.model.vocab_size, shape, step.precision)

    usual = Shape(typical.rows, *(side.shape[1] for side in typical))
    print("| Shape | Card | CPU-seconds | Memory of a pass | Estimate | Waits for the host |")
    print("|---" * 6 + "|")
    largest = max(programs.fixed.pieces.values(), key=estimate)
    for shape in [usual, largest] if flags.largest else [usual]:
        text = programs.pass_as_text(padding(shape))
        for card in CARDS:
            account = compiled(text, card)
            print(
                f"| {shape.rows} × ({shape.source} + {shape.target}) | {card} "
                f"| {account['seconds']:.0f} | {account['bytes'] / 1e9:.2f} GB "
                f"| {estimate(shape) / 1e9:.2f} GB | {', '.join(account['detours']) or 'none'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
