"""Real servers on loopback, in a thread, around toy models."""

import contextlib
import threading

import requests

from t2t_repro.documents.document import Document
from t2t_repro.documents.segmenting import Splitter
from t2t_repro.server import serving
from t2t_repro.server.gate import Access
from t2t_repro.server.models import Model
from t2t_repro.server.service import Service
from tests.documents.toy_models import Characters, ToyEngine, job_of
from tests.processes import PATIENCE, wait_until


def toy_model(engine, source="en", target="de"):
    def read(text, format, name):
        return Document(text, format, Splitter(Characters(), 256), (source, target), name)

    return Model(
        source,
        target,
        read,
        job_of(engine),
        engine.parallel_batches,
        lambda _: ["<p>A picture"],
    )


class Stalling(ToyEngine):
    """It shouts. A sentence with `wait` in it waits to be released, and one with `fail` fails."""

    def __init__(self):
        super().__init__(self._rewrite)
        self.entered, self.released = threading.Event(), threading.Event()

    def _rewrite(self, text):
        if "wait" in text.lower():
            self.entered.set()
            assert self.released.wait(PATIENCE)
        if "fail" in text.lower():
            raise RuntimeError(text)
        return text.upper()


class Client:
    def __init__(self, bound):
        self.address, self.port = serving.address_of(bound), bound.getsockname()[1]

    def request(self, method, route, **how):
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(method, self.address + route, timeout=PATIENCE, **how)

    def get(self, route, **how):
        return self.request("GET", route, **how)

    def post(self, route, **how):
        return self.request("POST", route, **how)

    def translate(self, q, headers=None, **fields):
        fields = {"q": q, "source": "en", "target": "de"} | fields
        return self.post("/translate", json=fields, headers=headers)

    def metric(self, name):
        lines = (line.rpartition(" ") for line in self.get("/metrics").text.splitlines())
        return next((float(value) for key, _, value in lines if key == name), 0)


@contextlib.contextmanager
def serve(*models, port=0, **access):
    server = serving.server_of(Service(models), Access(**access))
    with serving.bound_socket("127.0.0.1", port) as bound:
        client, thread = Client(bound), threading.Thread(target=server.run, args=[[bound]])
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield client
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


def refusal(response):
    [(name, message)] = response.json().items()
    assert name == "error"
    return response.status_code, message
