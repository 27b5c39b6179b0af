"""The decoder in a fresh process, against the traced engine in this one."""

import dataclasses
import gc
import re
import subprocess
import sys
import weakref
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from t2t_repro import registry
from t2t_repro.base import cache
from t2t_repro.base.runtime import Threads
from t2t_repro.bin import t2t_decoder
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.engines import c_session, stored_graphs
from t2t_repro.inference.engines.engine import PhraseConstraint
from t2t_repro.inference.engines.tensorflow import TensorFlowEngine
from t2t_repro.run.directory import Run

pytestmark = pytest.mark.skipif(
    not c_session.library() or any(Path(driver).exists() for driver in stored_graphs.GPU_DRIVERS),
    reason="searches are not stored here",
)

RELEASED = Path(__file__).parents[1] / "released" / "format-1"
TRANSLATOR, PARSER = RELEASED / "translation", RELEASED / "parser"
EARLY, LATE = (TRANSLATOR / f"run/checkpoints/weights-{step:08}.npz" for step in (50, 100))
BEAMS = "--decode_hparams=return_beams=true,write_beam_scores=true"
SCRIPT = """
import sys
from t2t_repro.bin import t2t_decoder
status = t2t_decoder.main(sys.argv[1:])
print("imported:", sorted({"tensorflow", "keras"} & sys.modules.keys()), file=sys.stderr)
sys.exit(status)
"""


def fields(output):
    return [float(x) if re.fullmatch(r"-\d+\.\d\d", x) else x for x in re.split("[\t\n]", output)]


@pytest.fixture
def both(call):
    """Checks that the two agree. Gives the output, and whether the fresh process had to trace."""

    def both(folder, *flags):
        flags = [f"--decode_from_file={folder / 'input.txt'}", *flags]
        command = [sys.executable, "-c", SCRIPT, *flags]
        fresh = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
        expected = fields(call(t2t_decoder, *flags).out)
        assert len(expected) > 7
        assert fields(fresh.stdout) == pytest.approx(expected, abs=0.011)  # scores have two places
        return fresh.stdout, "imported: []" not in fresh.stderr

    return both


@pytest.mark.slow
def test_one_trace_serves_every_checkpoint_and_is_made_again_if_damaged(both, user_cache):
    late, traced = both(TRANSLATOR, f"--checkpoint_path={LATE}", BEAMS)
    assert traced
    early, traced = both(TRANSLATOR, f"--checkpoint_path={EARLY}", f"{BEAMS},alpha=1.5")
    assert not traced
    assert early != late
    [graph] = user_cache.rglob("graph_def")
    graph.write_bytes(graph.read_bytes()[:-1])
    assert both(TRANSLATOR, f"--checkpoint_path={LATE}", BEAMS) == (late, True)


@pytest.mark.slow
def test_an_ensemble_of_parsers_keeps_its_constraint(both):
    members = ",".join(map(str, sorted(PARSER.glob("run/checkpoints/weights-*"))))
    assert [both(PARSER, f"--ensemble={members}", BEAMS)[1] for _ in range(2)] == [True, False]


@pytest.mark.slow
def test_the_decoder_needs_no_cache(both, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", "file")
    assert both(TRANSLATOR, f"--checkpoint_path={LATE}", "--decode_hparams=beam_size=1")[1]


def stored(hparams="", count=1, threads=(1, 2)):
    run = Run.open(TRANSLATOR / "run")
    vars(run.settings.hparams).update(vars(run.settings.hparams.overridden(hparams)))
    members = [(run, run.checkpoints.newest())] * count
    return stored_graphs.StoredGraphs(members, registry.task_of(run), Threads(*threads))


@pytest.mark.parametrize("error", [PermissionError, RuntimeError])
def test_a_cache_that_is_forbidden_or_has_no_home_is_done_without(monkeypatch, error):
    monkeypatch.setattr(cache, "cache_home", mock.Mock(side_effect=error))
    assert stored()._stored("search", lambda: [b"defined"]) == [b"defined"]
    assert cache.cache_home.called


def test_what_shapes_the_graph_is_in_the_key():
    def key(hparams="", search="", **others):
        graphs = stored(hparams, **others)
        graphs._stored = mock.Mock(side_effect=LookupError)
        with pytest.raises(LookupError):
            TensorFlowEngine(graphs).search([[5, 1]], DecodeHParams().overridden(search))
        return graphs.key(graphs._stored.call_args[0][0])

    same = "alpha=0.1,extra_length=3,batch_tokens=99,return_beams=true,repair=true"
    assert key() == key("label_smoothing=0.3", same)
    others = [key("norm_epsilon=0.1"), key("attention_radius=2"), key(count=2), key(threads=(0, 0))]
    searches = "beam_size=7", "allow_unk=false", "no_repeat_ngram_size=2", "length_ratio=2"
    others += [key(search=search) for search in searches]
    assert len({key(), *others}) == 9


def test_every_graph_gives_what_the_traced_one_gives_and_is_freed_with_its_engine():
    run, graphs = Run.open(TRANSLATOR / "run"), stored(threads=(0, 0))
    task = registry.task_of(run)
    model = task.load_model(run.settings.hparams, run.checkpoints.newest())
    pair, sampling = ([[5, 9, 1], [7, 1]], [[8, 1], [6, 4, 1]]), {"sampling_method": "random"}
    wanted = [PhraseConstraint([5, 9, 1], [[12, 13]], [3], [0], 9)]

    def work(engine):
        found = engine.sample(pair[0], [(1,), (2,)], DecodeHParams(**sampling))
        found += engine.search_with_phrases(
            wanted, np.zeros(model.vocab_size, bool), DecodeHParams()
        )
        numbers = [*engine.log_probs(*pair), *engine.attention(*pair)]
        return [beam.ids for [beam] in found], np.concatenate(numbers, axis=None)

    ours, theirs = work(TensorFlowEngine(graphs)), work(TensorFlowEngine.of_models([model], task))
    assert ours[0] == theirs[0]
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-4)
    weight = weakref.ref(graphs._weights[0]["embedding/table"])
    del graphs
    gc.collect()
    assert weight() is None


def test_parsers_with_other_subwords_do_not_share_a_graph():
    run = Run.open(PARSER / "run")
    other = Run(run.path, dataclasses.replace(run.settings, vocabulary_sha256="other"))
    how = registry.task_of(run), Threads()
    graphs = (
        stored_graphs.StoredGraphs([(r, run.checkpoints.newest())], *how) for r in (run, other)
    )
    assert len({own.key("search") for own in graphs}) == 2
