import functools

import pytest

from t2t_repro.server import catalogue, languages
from tests.documents.toy_models import backwards, shouting
from tests.server.servers import Stalling, serve, toy_model

one_detector = functools.cache(languages.Detector)  # it takes a while to load


@pytest.fixture(scope="module", autouse=True)
def _quick_and_direct():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "Detector", one_detector)
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="module")
def client(_quick_and_direct):
    others = toy_model(backwards(), "fr", "de"), toy_model(shouting(), "en", "zh-Hans")
    with serve(toy_model(shouting()), *others) as client:
        yield client


@pytest.fixture
def stalling():
    """A server, and its engine."""
    with serve(toy_model(engine := Stalling())) as client:
        yield client, engine
        engine.released.set()
