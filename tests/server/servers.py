"""Real servers on loopback, in a thread, around toy models."""

import contextlib
import dataclasses
import threading

import requests

from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.memory.lookup import Memory
from t2t_repro.documents.memory.writable import Suggestions, WritableMemory
from t2t_repro.server import serving
from t2t_repro.server.gate import Access
from t2t_repro.server.models import Model
from t2t_repro.server.reading import Reader
from t2t_repro.server.service import Service
from tests.documents.toy_models import ToyEngine, job_of, read
from tests.processes import PATIENCE, wait_until


def toy_model(engine, source="en", target="de", name="toy", read=read):
    reader = Reader(read, (source, target), Glossary())
    picture = lambda wording, translation: f"<p>{wording.source} | {translation}"  # noqa: E731
    return Model(source, target, reader, job_of(engine), engine.parallel_batches, picture, name)


def remembering(engine, path):
    """A server that takes suggestions."""
    writable = WritableMemory(path)
    job = job_of(
        engine, memory_for=lambda pair: Memory(pair, [(Suggestions(writable, pair), "person")])
    )
    model = dataclasses.replace(toy_model(engine), job=job)
    model.reader = model.reader._replace(has_a_memory=True)
    return serve(model, writable=writable)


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

    def request(self, method, route, who=None, **how):
        """`who` is the last part of the address that a proxy forwards."""
        how |= {"headers": {"X-Forwarded-For": f"192.0.2.{who}"}} if who else {}
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(method, self.address + route, timeout=PATIENCE, **how)

    def get(self, route, **how):
        return self.request("GET", route, **how)

    def post(self, route, **how):
        return self.request("POST", route, **how)

    def translate(self, q, headers=None, who=None, **fields):
        fields = {"q": q, "source": "en", "target": "de"} | fields
        return self.post("/translate", json=fields, headers=headers, who=who)

    def upload(self, name, content, who=None, **fields):
        fields = {"source": "en", "target": "de"} | fields
        return self.post("/translate_file", data=fields, files={"file": (name, content)}, who=who)

    def download(self, response):
        return self.get(response.json()["translatedFileUrl"].removeprefix(self.address))

    def metric(self, name):
        lines = (line.rpartition(" ") for line in self.get("/metrics").text.splitlines())
        return next((float(value) for key, _, value in lines if key == name), 0)


@contextlib.contextmanager
def serve(*models, port=0, writable=None, **access):
    server = serving.server_of(Service(models, writable), Access(**access))
    with serving.bound_socket("127.0.0.1", port) as bound:
        client, thread = Client(bound), threading.Thread(target=server.run, args=[[bound]])
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield client
        finally:
            server.should_exit = True
            thread.join(PATIENCE)
            assert not thread.is_alive()


def refusal(response):
    [(name, message)] = response.json().items()
    assert name == "error"
    return response.status_code, message
