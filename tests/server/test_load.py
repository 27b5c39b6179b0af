"""Batching, fairness, the limits, and who is let in."""

import contextlib
import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from t2t_repro.server import batcher, limits
from tests.documents.toy_models import shouting
from tests.processes import PATIENCE, wait_until
from tests.server.servers import Stalling, refusal, serve, toy_model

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
    assert client.translate("A cat.").json() == {"translatedText": "A CAT.", "doubts": []}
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
    with begun(client, body, Content_Length=len(body)) as connection:
        wait_until(lambda: client.metric(QUEUE) == 1)
        connection.send(b"\r\nGET")
        assert client.get("/health").ok
    wait_until(lambda: client.metric('t2t_requests_total{route="/translate",status="499"}'))
    engine.released.set()
    assert first.result().ok
    assert client.translate("Next.").ok
    assert engine.read == ["Wait.", "Next."]


def test_a_full_server_refuses_only_those_who_have_their_share(stalling, pool, monkeypatch):
    client, engine = stalling
    monkeypatch.setattr(limits, "REQUESTS_IN_HAND", 2)
    held = [pool.submit(client.translate, ["Wait."] * 9, who=1)]
    assert engine.entered.wait(PATIENCE)
    held.append(pool.submit(client.translate, ["Wait."] * 9, who=1))
    wait_until(lambda: client.metric(QUEUE) == 9)
    response = client.translate("A cat.", who=1)
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    assert client.translate("A cat.", who=2).ok
    engine.released.set()
    assert all(future.result().ok for future in held)
    wait_until(lambda: client.translate("A cat.", who=1).ok)


def test_only_bytes_that_have_arrived_count_and_only_against_their_sender(client, monkeypatch):
    monkeypatch.setattr(limits, "BYTES_IN_HAND", 200_000)
    text, large = "A cat." + " " * 60_000, {"Content_Length": limits.BODY_BYTES}
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(begun(client, **large))
        assert client.translate(text).ok
        wait_until(lambda: client.metric("t2t_body_bytes") == 0)
        stack.enter_context(begun(client, b"a" * 190_000, **large))
        wait_until(lambda: client.metric("t2t_body_bytes") == 190_000)
        assert client.translate(text).status_code == 429
        assert client.translate("A cat.").ok
        assert client.translate(text, who=2).ok
    wait_until(lambda: client.translate(text).ok)


def test_a_keys_bodies_count_against_it(monkeypatch):
    monkeypatch.setattr(limits, "BYTES_IN_HAND", 100_000)
    with (
        serve(toy_model(engine := Stalling()), keys=["a", "b"]) as client,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(client.translate, "Wait. " * 9 + " " * 70_000, api_key="a")
        assert engine.entered.wait(PATIENCE)
        statuses = [client.translate("Go." + " " * 40_000, api_key=key).status_code for key in "ab"]
        engine.released.set()
    assert statuses == [429, 200]


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def connected(client, sent=b""):
    connection = socket.create_connection(("127.0.0.1", client.port), PATIENCE)
    connection.sendall(sent)
    return connection


def test_a_head_has_a_deadline_and_the_longest_waiting_connection_makes_room(monkeypatch):
    monkeypatch.setattr(limits, "CONNECTIONS", 3)
    with serve(toy_model(shouting())) as client:
        with connected(client) as first, connected(client, b"GET /"), connected(client):
            assert client.translate("A cat.").ok
            assert is_closed(first)
        monkeypatch.setattr(limits, "HEAD_SECONDS", 0.2)
        with connected(client, b"GET /health HTTP/1.1\r\nHost") as slow:
            assert is_closed(slow)


def test_clients_take_turns_and_long_sentences_count_by_their_tokens(stalling, pool):
    client, engine = stalling
    long = [f"Wait {'a ' * 115} {name}x." for name in "bcdefg"]
    many = [pool.submit(client.translate, own, who=1) for own in (long, long[:3], long[3:])]
    wait_until(lambda: engine.entered.is_set() and client.metric(QUEUE) == 9)
    assert client.translate("A cat.", who=2).ok
    other = pool.submit(client.translate, ["A dog."] * 9, who=2)
    wait_until(lambda: client.metric(QUEUE) == 18)
    engine.released.set()
    assert all(future.result().ok for future in [*many, other])
    assert "A dog." in engine.batches[2] + engine.batches[3]


def parsers():
    return [own for own in psutil.Process().children() if "parsers" in " ".join(own.cmdline())]


def test_a_slow_parse_holds_up_nobody_and_ends_with_its_client_or_its_deadline(monkeypatch):
    text, others = "endless " * 10_000, set(parsers())
    with serve(toy_model(shouting())) as client:
        body = json.dumps({"q": text, "source": "en", "target": "de"}).encode()
        with begun(client, body, Content_Length=len(body)):
            wait_until(lambda: set(parsers()) - others)
            [parser] = set(parsers()) - others
            assert client.get("/health").ok
            for size in (10, 2000, 60_000):
                assert client.translate("A cat." + " " * size, who=2).ok
        wait_until(lambda: not parser.is_running())
        monkeypatch.setattr(limits, "PARSE_SECONDS", 0.5)
        assert "0.5 seconds to parse" in refusal(client.translate(text))[1]
        assert "q, line 1" in refusal(client.translate("<b>a " * 11_000, format="html"))[1]
    assert set(parsers()) <= others


def test_room_is_made_of_downloaded_files_and_never_of_anothers(monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 7000)  # for three
    with serve(toy_model(shouting())) as client:
        first, second, third = (client.upload("a.txt", b"A cat.", who=1) for _ in range(3))
        assert client.upload("a.txt", b"A cat.", who=1).status_code == 429
        assert [client.download(second).text for _ in range(2)] == ["A CAT."] * 2
        assert client.upload("a.txt", b"A cat.", who=1).ok
        assert client.upload("a.txt", b"A cat.", who=2).ok
        assert [client.download(own).status_code for own in (first, second, third)] == [
            200,
            404,
            200,
        ]


@pytest.mark.parametrize("limit", ["GRACE_SECONDS", "STALL_SECONDS"])
def test_a_stalled_download_ends_by_itself_or_with_the_grace_period(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 0.3)
    monkeypatch.setattr(limits, "BODY_BYTES", 20_000_000)
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        with serve(toy_model(shouting())) as client:
            url = client.upload("a.txt", b"a" * 15_000_000, target="en").json()["translatedFileUrl"]
            stalled.connect(("127.0.0.1", client.port))
            stalled.sendall(
                f"GET {url.removeprefix(client.address)} HTTP/1.1\r\nHost: a\r\n\r\n".encode()
            )
            assert stalled.recv(12) == b"HTTP/1.1 200"
            ended = 't2t_requests_total{route="/download_file/{name}",status="200"}'
            wait_until(lambda: limit == "GRACE_SECONDS" or client.metric(ended))
        received = 0
        with contextlib.suppress(ConnectionResetError):
            while chunk := stalled.recv(1 << 20):
                received += len(chunk)
        assert received < 15_000_000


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
            "frontend/alternatives",
            "frontend/attention",
            "frontend/files",
        ):
            assert refusal(client.post(f"/{route}")) == (400, "this server needs an api_key.")
            assert client.post(f"/{route}?api_key=sesam&q=private").status_code == 403
        assert client.translate("private", api_key="sésame").ok
        assert client.get("/private?q=private").status_code == 404
        assert client.get("/frontend/settings").json()["keyRequired"]
        metrics = client.get("/metrics").text
    log = capfd.readouterr().err
    assert (" /detect 403 " in log, " other 404 " in log) == (True, True)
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


def test_an_upload_that_the_page_no_longer_asks_about_is_dropped(stalling, pool, monkeypatch):
    client, engine = stalling
    monkeypatch.setattr(limits, "ABANDONED_SECONDS", 0.3)
    pool.submit(client.translate, "Wait.")
    assert engine.entered.wait(PATIENCE)
    fields = {"data": {"source": "en", "target": "de"}, "files": {"file": ("a.txt", b"Gone.")}}
    token = client.post("/frontend/files", **fields).json()["token"]
    wait_until(lambda: client.get(f"/frontend/files/{token}").json()["total"] == 1)
    wait_until(lambda: client.metric(QUEUE) == 0)
    assert client.get(f"/frontend/files/{token}").status_code == 404
