import itertools
from pathlib import Path

import numpy as np
import pytest

from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.data.batches import FixedShapes, of_any_shape
from t2t_repro.data.examples import example, packed
from t2t_repro.data.pipeline import Pipeline, Position
from t2t_repro.data.records import shard_writers
from t2t_repro.text.pairs import read_aligned

EXAMPLES = 3000
START = Position()
HPARAMS = HParams(tokens_per_update=1200, tokens_per_bucket=400, max_length=40)


def record(source, target):
    return example(packed(source), packed(target))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Three shards, and each pair's lengths. Its ids are its number, plus 10,000 in the target."""
    folder, rng, lengths = tmp_path_factory.mktemp("shards"), np.random.default_rng(0), {}
    with shard_writers(folder, 3) as writers:
        for number in range(2, EXAMPLES + 2):
            source = int(rng.integers(10, 44))
            lengths[number] = source, source + int(rng.integers(-2, 3))
            writers[number % 3](record([number] * source, [number + 10_000] * lengths[number][1]))
    return sorted(folder.iterdir()), lengths


def take(corpus, count, hparams=HPARAMS, seed=1, start=START, reverse=False):
    return list(itertools.islice(Pipeline(corpus[0], hparams, seed, reverse).updates(start), count))


def numbers(updates):
    return [int(n) for update in updates for b in update.buckets for n in b.inputs[:, 0]]


def test_each_epoch_has_every_example_that_fits_once_in_a_new_order(corpus):
    fitting = [number for number, lengths in corpus[1].items() if max(lengths) <= 40]
    seen = numbers(take(corpus, 130))
    first, second = seen[: len(fitting)], seen[len(fitting) : 2 * len(fitting)]
    assert sorted(first) == sorted(second) == fitting
    assert first != second


@pytest.mark.parametrize("reverse", [False, True])
def test_in_both_directions_pairs_take_turns_at_first_and_then_all_go_forward(corpus, reverse):
    fitting = sorted(number for number, lengths in corpus[1].items() if max(lengths) <= 40)
    hparams = HPARAMS.updated({"both_directions_steps": 125})  # just under two epochs
    updates = take(corpus, 200, hparams, reverse=reverse)
    buckets = [bucket for update in updates for bucket in update.buckets]
    assert all((abs(b.inputs[:, 0] - b.targets[:, 0]) == 10_000).all() for b in buckets)
    seen = np.reshape(numbers(updates)[: 3 * len(fitting)], (3, -1))
    assert all(sorted(epoch % 10_000) == fitting for epoch in seen)
    first, second, third = (set(epoch[(epoch > 10_000) != reverse] % 10_000) for epoch in seen)
    assert len(first) == pytest.approx(len(fitting) / 2, rel=0.05)
    assert sorted([*first, *second]) == fitting
    assert not third
    resumed = take(corpus, 100, hparams, start=updates[99].next_position, reverse=reverse)
    assert numbers(resumed) == numbers(updates[100:])


def test_updates_have_the_tokens_asked_for_with_mixed_lengths_and_little_padding(corpus):
    updates = take(corpus, 100)
    assert all(update.target_tokens == pytest.approx(1200, rel=0.07) for update in updates)
    assert np.median([np.ptp([b.length for b in update.buckets]) for update in updates]) > 8
    for side in (0, 1):
        ids = np.concatenate([b[side].ravel() for update in updates for b in update.buckets])
        assert (ids == 0).mean() < 0.06


@pytest.mark.parametrize("reverse", [False, True])
def test_sources_stay_whole_and_with_their_targets(corpus, reverse):
    for bucket in take(corpus, 1, reverse=reverse)[0].buckets:
        for source, target in zip(*(bucket[::-1] if reverse else bucket), strict=True):
            assert source[0] == target[0] - 10_000
            assert tuple(map(np.count_nonzero, (source, target))) == corpus[1][source[0]]


def test_the_order_depends_on_the_seed_and_not_on_the_hardware(corpus):
    order = numbers(take(corpus, 5))
    assert numbers(take(corpus, 5, HPARAMS.overridden("batch_size=64,xla=on"))) == order
    assert numbers(take(corpus, 5, seed=2)) != order


def test_a_position_continues_exactly_there_across_shards_and_epochs(corpus):
    updates = take(corpus, 80)
    assert updates[-1].next_position.shard >= 3
    for stop in (0, 17, 18, 55):
        rest = take(corpus, 79 - stop, start=updates[stop].next_position)
        assert numbers(rest) == numbers(updates[stop + 1 :])


def test_buckets_smaller_than_a_sentence_still_work(corpus):
    updates = take(corpus, 50, HPARAMS.overridden("tokens_per_update=3"))
    assert len(set(numbers(updates))) == 50


def test_a_max_length_that_nothing_fits_is_refused(corpus):
    with pytest.raises(UserError, match="max_length=5"):
        take(corpus, 1, HPARAMS.overridden("max_length=5"))


def test_a_damaged_shard_is_named(corpus, tmp_path):
    content = bytearray(corpus[0][0].read_bytes())
    content[5000] ^= 1
    (tmp_path / "shard").write_bytes(content)
    with pytest.raises(UserError, match="is damaged"):
        take([[tmp_path / "shard"]], 1)


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize("at_once", [1, 3, 8, 64])
@pytest.mark.parametrize("fixed", [False, True])
def test_micro_batches_fit_the_hardware_and_lose_nothing(corpus, at_once, fixed):
    [update], shapes = take(corpus, 1), Pipeline(corpus[0], HPARAMS, 1).shapes
    if fixed:
        batches = FixedShapes(shapes.merged(5), 150, at_once, per_update=3).cut(update.buckets)
    else:
        batches = of_any_shape(update.buckets, 150, at_once)
    assert len(batches) % at_once == 0
    assert all(batch.rows * batch.length <= 150 for batch in batches)
    assert sorted(n for b in batches for n in b.inputs[:, 0] if n) == sorted(numbers([update]))
    assert sum(batch.target_tokens for batch in batches) == update.target_tokens


def test_shards_with_no_pair_that_fits_and_pairs_unlike_the_first_shards_are_no_trouble():
    with shard_writers(Path(), 3) as writers:
        for number, (shard, length) in enumerate([(0, 41), *[(1, 9)] * 5, (2, 2), (2, 40)]):
            writers[shard](record([number + 2] * length, [1] * length))
    updates = take([sorted(Path().iterdir())], 3)
    assert set(numbers(updates)) == set(range(3, 10))


@pytest.fixture(scope="module")
def news(shared_data, tmp_path_factory):
    """A shard with the lengths of real English-French pairs, at four characters a piece."""
    pairs = read_aligned(*(shared_data / f"wmt14/newstest2013.{side}" for side in ("en", "fr")))
    records = [record(*([2] * (len(side) // 4 + 1) for side in pair)) for pair in pairs]
    with shard_writers(folder := tmp_path_factory.mktemp("news"), 1) as [write]:
        for number in np.random.default_rng(0).choice(len(records), 100_000):
            write(records[number])
    return list(folder.iterdir())


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize("reverse", [False, True])
def test_news_makes_even_updates_of_few_shapes_with_little_padding(news, reverse):
    hparams = HParams()
    pipeline = Pipeline(news, hparams, 1, reverse)
    updates = list(itertools.islice(pipeline.updates(START), 300))
    assert all(update.target_tokens == pytest.approx(25_000, rel=0.05) for update in updates)

    size, shapes = hparams.batch_size, pipeline.shapes
    free = [b for update in updates for b in of_any_shape(update.buckets, size, 8)]
    fixed = {}
    for most in (40, 16):
        cut = FixedShapes(shapes.merged(most), size, 8, 8).cut
        fixed[most] = [b for update in updates for b in cut(update.buckets)]
        assert len({(b.inputs.shape, b.targets.shape) for b in fixed[most]}) <= most
    assert shapes.merged(40).shapes == shapes.shapes  # as stored runs have them
    for batches, limit in [(free, 0.10), (fixed[40], 0.15), (fixed[16], 0.25)]:
        for side in zip(*batches, strict=True):
            assert 1 - sum(map(np.count_nonzero, side)) / sum(map(np.size, side)) < limit
        rounds = np.reshape([batch.work for batch in batches], (-1, 8))
        assert rounds.mean() > 0.9 * rounds.max(axis=1).mean()  # no replica is a straggler
