import errno
from pathlib import Path

import numpy as np
import pytest

from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.run.averaging import steps_to_average, write_average
from t2t_repro.run.checkpoints import Checkpoint, Checkpoints, DamagedCheckpoint


@pytest.fixture
def checkpoints():
    checkpoints = Checkpoints(Path("checkpoints"))
    for step in (10, 20, 30, 40):
        for kind in ("state", "weights"):
            checkpoints.write(kind, step, [("layer/w", np.full(300, step, np.float32))])
    return checkpoints


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_weights_that_are_not_finite_replace_nothing(checkpoints):
    before = contents(checkpoints.directory)
    with pytest.raises(UserError, match="b is not finite"):
        checkpoints.write("weights", 40, [("a", np.ones(3)), ("b", np.array([1, np.nan]))])
    assert contents(checkpoints.directory) == before


def test_a_full_disk_replaces_nothing_and_names_the_file(checkpoints):
    def arrays():
        yield "a", np.ones(3)
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(checkpoints.directory)
    with pytest.raises(OSError, match=r"weights-00000040\.npz"):
        checkpoints.write("weights", 40, arrays())
    assert contents(checkpoints.directory) == before


def test_damage_anywhere_in_a_file_is_noticed_or_harmless(checkpoints):
    path = checkpoints.path("weights", 40)
    whole = path.read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 0x11]) + whole[i + 1 :] for i in range(len(whole))]
    noticed = 0
    for content in [b"", whole[:-1], whole[:500], *flipped]:
        path.write_bytes(content)
        try:
            with Checkpoint(path) as arrays:
                assert (arrays["layer/w"] == 40).all()
        except DamagedCheckpoint:
            noticed += 1
    assert noticed > 1200


def test_decoding_steps_back_from_damaged_files_with_a_warning(checkpoints, capsys):
    write_average(checkpoints, [30, 40], checkpoints)
    for kind in ("average", "weights"):
        path = checkpoints.path(kind, 40)
        assert checkpoints.for_decoding().path == path
        path.write_bytes(
            path.read_bytes().replace(
                np.float32(35 if kind == "average" else 40).tobytes(), b"bad!", 1
            )
        )
    assert checkpoints.for_decoding().path == checkpoints.path("weights", 30)
    assert "weights-00000040.npz is damaged" in capsys.readouterr().err


def test_pruning_keeps_the_newest_and_those_asked_for(checkpoints):
    checkpoints.prune(keep_newest=2, keep_also=[10])
    assert (checkpoints.steps("weights"), checkpoints.steps("state")) == ([10, 30, 40], [30, 40])


def test_the_average_is_the_mean_and_serves_until_training_goes_on(checkpoints):
    write_average(checkpoints, [10, 30, 40], checkpoints)
    assert np.load(checkpoints.for_decoding().path)["layer/w"] == pytest.approx(
        np.full(300, 80 / 3)
    )
    checkpoints.write("weights", 50, [("layer/w", np.ones(300))])
    assert checkpoints.for_decoding().path.name == "weights-00000050.npz"


def test_the_papers_recipe_averages_regular_checkpoints_only():
    saved = sorted([*range(1500, 100_000, 1500), 98_765, 100_000])
    expected = [94_500, 96_000, 97_500, 99_000, 100_000]
    assert steps_to_average(saved, registry.hparams("transformer_base")) == expected
    saved = list(range(600, 300_001, 600))
    assert steps_to_average(saved, registry.hparams("transformer_big")) == saved[-20:]


def test_a_short_run_does_not_average_in_its_early_weights():
    saved = [1500, 3000, 4500, 6000, 7000]
    assert steps_to_average(saved, registry.hparams("transformer_base")) == [6000, 7000]
