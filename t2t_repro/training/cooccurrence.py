"""Beyond the paper: first embeddings in which a word already lies near its translations.

They are a factorisation of positive pointwise mutual information (Levy and Goldberg 2014). A
subword's contexts are the others in its pair, on both sides, and its two neighbours.
"""

from pathlib import Path

import numpy as np
from scipy import sparse

from t2t_repro.data.examples import side_of_shard

MOST_COOCCURRENCES = 30_000_000  # the pairs after so many are not counted
SMOOTHING = 0.75  # the power of a context's count, which keeps rare ones from standing out
NEIGHBOURS = 0.5  # the weight of each kind, beside that of the pair
NOISE = 0.3  # the share of a row's length that stays random, so that no two are the same
SPARE_DIRECTIONS, POWER_ITERATIONS = 32, 2  # of the randomised SVD (Halko et al. 2011)


def informed(table: np.ndarray, shard: Path, seed: int) -> np.ndarray:
    """From a random table, with rows about 1 long. A subword that never occurs keeps its row."""
    rng, (size, width) = np.random.default_rng(seed), table.shape
    together, following = _counts(shard, size)
    contexts = [_ppmi(together), NEIGHBOURS * _ppmi(following), NEIGHBOURS * _ppmi(following.T)]
    # The first direction says only how common a subword is.
    vectors = _singular_vectors(sparse.hstack(contexts, "csr"), width + 1, rng)[:, 1:]
    vectors = vectors @ np.linalg.qr(rng.normal(size=(width, width)))[0][: vectors.shape[1]]
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    mixed = (1 - NOISE**2) ** 0.5 * vectors / np.maximum(lengths, 1e-9) + NOISE * table
    return np.where(together.sum(axis=1)[:, None] > 0, mixed, table).astype(np.float32)


def _counts(shard: Path, size: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """For every two ids, how many pairs have both, and how often the second follows the first."""
    sides = [side_of_shard(shard, side) for side in (0, 1)]
    source, target = (
        sparse.csr_array(
            (np.ones_like(ids, np.float32), ids.copy(), [*starts, len(ids)]), (len(starts), size)
        )
        for ids, starts in sides
    )
    present = (source + target).sign()
    work = np.cumsum(present.sum(axis=1, dtype=float) ** 2)
    present = present[: max(np.searchsorted(work, MOST_COOCCURRENCES), 1)]
    ids = np.concatenate([ids for ids, _ in sides])
    ones = np.ones(len(ids) - 1, np.float32)
    return present.T @ present, sparse.csr_array((ones, (ids[:-1], ids[1:])), (size, size))


def _ppmi(counts: sparse.sparray) -> sparse.csr_array:
    """With rows of length 1, or none."""
    counts = counts.tocoo()
    rows, columns = counts.sum(axis=1), counts.sum(axis=0) ** SMOOTHING
    values = np.log(counts.data * columns.sum() / rows[counts.row] / columns[counts.col]).clip(0)
    values /= np.bincount(counts.row, values**2)[counts.row].clip(1e-12) ** 0.5
    matrix = sparse.csr_array((values, counts.coords), counts.shape)
    matrix.eliminate_zeros()
    return matrix


def _singular_vectors(matrix: sparse.csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """The left ones, as columns, from the largest."""
    sketch = rng.standard_normal((matrix.shape[1], count + SPARE_DIRECTIONS), np.float32)
    for _ in range(POWER_ITERATIONS + 1):
        basis = np.linalg.qr(matrix @ sketch)[0]
        sketch = matrix.T @ basis
    return (basis @ np.linalg.eigh(sketch.T @ sketch)[1])[:, ::-1][:, :count]
