"""Batching, fairness, the limits, and who is let in."""

import contextlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from t2t_repro.server import batcher, limits
from tests.documents.toy_models import shouting
from tests.processes import PATIENCE, wait_until
from tests.server.servers import refusal, serve, toy_model

QUEUE = "t2t_queue_sentences"


@pytest.fixture
def pool(stalling):
    with ThreadPoolExecutor(8) as pool:
        yield pool
        stalling[1].released.set()


def behind_a_slow_one(client, engine, pool, texts):
    """Their responses, once all have waited in the queue together."""
    pool.submit(client.translate, "Wait.")
    assert engine.entered.wait(PATIENCE)
    futures = [pool.submit(client.translate, text) for text in texts]
    wait_until(lambda: client.metric(QUEUE) == len(texts))
    engine.released.set()
    return [future.result() for future in futures]


def begun(client, body=b"", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", client.port, timeout=PATIENCE)
    connection.putrequest("POST", "/translate")
    for name, value in headers.items():
        connection.putheader(name.replace("_", "-"), value)
    connection.endheaders(body)
    return contextlib.closing(connection)


def test_concurrent_requests_share_a_batch_and_get_their_own_answers(stalling, pool):
    client, engine = stalling
    texts = [f"Cat {'a' * number}." for number in range(1, 6)]
    responses = behind_a_slow_one(client, engine, pool, texts)
    assert [r.json()["translatedText"] for r in responses] == [text.upper() for text in texts]
    assert sorted(engine.batches[1]) == sorted(texts)
    assert client.metric('t2t_sentences_total{source="en",target="de"}') == 6
    wait_until(lambda: client.metric('t2t_requests_total{route="/translate",status="200"}') == 6)
    assert client.metric('t2t_request_seconds_count{route="/translate"}') == 6


def test_a_request_that_fails_harms_no_other_and_its_text_is_not_logged(stalling, pool, capfd):
    responses = behind_a_slow_one(*stalling, pool, ["A cat.", "Fail, secret.", "A dog."])
    assert [response.status_code for response in responses] == [200, 500, 200]
    log = capfd.readouterr().err
    assert "RuntimeError" in log
    assert "secret" not in log + responses[1].text


def test_a_document_holds_up_neither_a_sentence_nor_another_document(stalling, pool):
    client, engine = stalling
    size = batcher.BATCH_SENTENCES
    long = pool.submit(client.translate, [f"Wait for {number}." for number in range(5 * size)])
    assert engine.entered.wait(PATIENCE)
    assert client.translate("A cat.").json() == {"translatedText": "A CAT."}
    other = pool.submit(client.translate, [f"Dog {number}." for number in range(10)])
    wait_until(lambda: client.metric(QUEUE) == 4 * size + 10)
    engine.released.set()
    assert other.result().ok
    assert long.result().json()["translatedText"] == [f"WAIT FOR {n}." for n in range(5 * size)]
    assert "Dog 0." in engine.batches[3]


def test_the_sentences_of_a_client_that_leaves_are_dropped(stalling, pool):
    client, engine = stalling
    first = pool.submit(client.translate, "Wait.")
    assert engine.entered.wait(PATIENCE)
    body = b"q=Gone.&source=en&target=de"
    with begun(client, body, Content_Length=len(body)):
        wait_until(lambda: client.metric(QUEUE) == 1)
    wait_until(lambda: client.metric('t2t_requests_total{route="/translate",status="499"}'))
    engine.released.set()
    assert first.result().ok
    assert client.translate("Next.").ok
    assert engine.read == ["Wait.", "Next."]


def test_a_full_server_refuses_before_the_body_and_recovers(stalling, pool, monkeypatch):
    client, engine = stalling
    monkeypatch.setattr(limits, "REQUESTS_IN_HAND", 1)
    first = pool.submit(client.translate, "Wait.")
    assert engine.entered.wait(PATIENCE)
    with begun(client, Content_Length=100) as connection:
        response = connection.getresponse()
        assert (response.status, response.headers["Retry-After"]) == (429, "1")
    assert client.get("/health").ok
    engine.released.set()
    assert first.result().ok
    wait_until(lambda: client.translate("A cat.").ok)
    monkeypatch.setattr(limits, "BYTES_IN_HAND", 10)
    assert client.translate("A cat.").status_code == 429


def test_a_body_that_is_too_large_or_too_slow_is_refused(client, monkeypatch):
    with begun(client, Content_Length=limits.BODY_BYTES + 1) as connection:
        assert "5,000,000 bytes" in json.load(response := connection.getresponse())["error"]
        assert response.status == 413
    monkeypatch.setattr(limits, "BODY_BYTES", 5)
    with begun(client, b"6\r\nq=abcd\r\n", Transfer_Encoding="chunked") as connection:
        assert connection.getresponse().status == 413
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.01)
    with begun(client, b"q", Content_Length=5) as connection:
        assert connection.getresponse().status == 408


def test_keys_are_needed_for_all_work_and_stay_out_of_the_log(capfd):
    with serve(toy_model(shouting()), keys=["sesame", "sésame"]) as client:
        for route in (
            "translate",
            "detect",
            "translate_file",
            "frontend/sentences",
            "frontend/attention",
        ):
            assert refusal(client.post(f"/{route}")) == (400, "this server needs an api_key.")
            assert client.post(f"/{route}?api_key=sesam&q=private").status_code == 403
        assert client.translate("private", api_key="sésame").ok
        assert client.get("/private?q=private").status_code == 404
        assert client.get("/frontend/settings").json()["keyRequired"]
        metrics = client.get("/metrics").text
    log = capfd.readouterr().err
    assert " /detect 403 " in log
    assert not [word for word in ("private", "sesam", "sésame") if word in log + metrics]


def test_only_our_own_page_and_allowed_origins_are_served():
    with serve(toy_model(engine := shouting()), origins=["https://friend.test"]) as client:
        renamed = {"Origin": "http://other.test:80", "Host": "other.test:80"}
        for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, renamed):
            status, message = refusal(client.translate("A cat.", headers))
            assert (status, "--allow_origin" in message) == (403, True)
        assert not engine.read
        assert client.translate("A cat.", {"Origin": client.address}).ok
        friend = {"Origin": "https://friend.test"}
        asking = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "content-type",
        }
        for response in (
            client.request("OPTIONS", "/translate", headers=friend | asking),
            client.translate("A cat.", friend),
            client.translate("", friend),
        ):
            assert response.headers["Access-Control-Allow-Origin"] == "https://friend.test"
