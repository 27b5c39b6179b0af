"""t2t-server under load. The clients run in this process, on the same cores."""

import argparse
import asyncio
import contextlib
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

import t2t_repro
from benchmarks.peers.setting import ours
from t2t_repro.text.lines import read_lines

CLIENTS = 32
OVERLOAD = 10
PLAIN_CLIENTS = 4
FORM = b'--b\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
UPLOAD = (
    b"POST /translate_file HTTP/1.1\r\nHost: localhost\r\nX-Forwarded-For: 192.0.2.%d\r\n"
    b"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: %d\r\n\r\n"
)


class Connection:
    """As lean a client as can be, since its work is taken from the server's."""

    async def open(self, port: int) -> "Connection":
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    async def translate(self, text: str) -> tuple[int, float]:
        """The status, and the seconds that it took."""
        body = json.dumps({"q": text, "source": "en", "target": "de"}).encode()
        began = time.monotonic()
        head = b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        self._writer.write(head % len(body) + body)
        head = await self._reader.readuntil(b"\r\n\r\n")
        await self._reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        return int(head.split()[1]), time.monotonic() - began

    def close(self) -> None:
        self._writer.close()


async def in_turn(port: int, lines: list[str], clients: int) -> tuple[float, list[float]]:
    """Each client sends a line once its last is answered. Sentences a second, and latencies."""

    async def client() -> None:
        with contextlib.closing(await Connection().open(port)) as connection:
            for line in remaining:
                status, seconds = await connection.translate(line)
                assert status == 200, status
                latencies.append(seconds)

    remaining, latencies, began = iter(lines), list[float](), time.monotonic()
    await asyncio.gather(*(client() for _ in range(clients)))
    return len(lines) / (time.monotonic() - began), latencies


async def at_a_rate(port: int, lines: list[str], rate: float, seconds: float) -> list[tuple]:
    """Requests that do not wait for each other."""

    async def one(line: str) -> tuple[int, float]:
        while idle and time.monotonic() - idle[-1][1] > 2:  # the server may be closing it
            idle.pop()[0].close()
        connection = idle.pop()[0] if idle else await Connection().open(port)
        result = await connection.translate(line)
        idle.append((connection, time.monotonic()))
        return result

    idle, tasks, began = list[tuple[Connection, float]](), [], time.monotonic()
    for number, line in enumerate(itertools.islice(itertools.cycle(lines), int(rate * seconds))):
        if (early := began + number / rate - time.monotonic()) > 0 or number % 16 == 0:
            await asyncio.sleep(max(early, 0))
        tasks.append(asyncio.create_task(one(line)))
    results = await asyncio.gather(*tasks)
    for connection, _ in idle:
        connection.close()
    return results


@contextlib.contextmanager
def server(flags: argparse.Namespace, *others: str) -> Iterator[tuple[int, psutil.Process]]:
    command = [ours("t2t-server"), f"--output_dir={flags.run}", f"--engine={flags.engine}"]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen([*command, "--port=0", *others], stderr=log) as process,
    ):
        try:
            while "Serving" not in (said := Path(log.name).read_text()):
                assert process.poll() is None, said
                time.sleep(0.1)
            yield int(said.rpartition(":")[2]), psutil.Process(process.pid)
        finally:
            process.terminate()


def file_rate(flags: argparse.Namespace, lines: list[str]) -> float:
    """t2t-translate's sentences a second, with its time on one line taken off."""

    def seconds(text: str) -> float:
        command = [ours("t2t-translate"), f"--output_dir={flags.run}", f"--engine={flags.engine}"]
        began = time.monotonic()
        subprocess.run(command, input=text.encode(), capture_output=True, check=True)
        return time.monotonic() - began

    return len(lines) / (seconds("\n\n".join(lines)) - seconds("Yes."))


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def percentiles(seconds: list[float]) -> str:
    return "median {:,.1f} ms, 99% within {:,.1f}".format(*1000 * np.percentile(seconds, [50, 99]))


def throughput(flags: argparse.Namespace, lines: list[str]) -> None:
    rounds, latencies = [], []
    with server(flags) as (port, _), server(flags, "--decode_hparams=batch_tokens=1") as (alone, _):
        for _ in range(flags.rounds):
            rate, own = asyncio.run(in_turn(port, lines, CLIENTS))
            unbatched, _ = asyncio.run(in_turn(alone, lines[::3], CLIENTS))
            rounds.append((rate, rate / file_rate(flags, lines), rate / unbatched))
            latencies += own
    rates, of_file, of_unbatched = map(list, zip(*rounds, strict=True))
    print(f"{CLIENTS} clients: {spread(rates)} sentences a second, {percentiles(latencies)}")
    print(f"  {spread(of_file)} times t2t-translate on a file")
    print(f"  {spread(of_unbatched)} times the same server with one sentence to a search")


def latency(flags: argparse.Namespace, lines: list[str]) -> None:
    model, direct, served = t2t_repro.load(flags.run, engine=flags.engine), [], []
    model.translate_document(lines[0])
    with server(flags) as (port, _):
        for at in range(0, len(lines), 10):
            served += asyncio.run(in_turn(port, lines[at : at + 10], 1))[1]
            for line in lines[at : at + 10]:
                began = time.monotonic()
                model.translate_document(line)
                direct.append(time.monotonic() - began)
    print(f"One client: {percentiles(served)}\nThe library: {percentiles(direct)}")


def endurance(flags: argparse.Namespace, lines: list[str]) -> None:
    tenth = list(itertools.islice(itertools.cycle(lines), flags.requests // 10))
    with server(flags) as (port, process):
        for done in range(1, 11):
            rate, _ = asyncio.run(in_turn(port, tenth, CLIENTS))
            memory = process.memory_info().rss / 1e6
            print(
                f"{done * len(tenth):,} requests: {memory:,.0f} MB, {rate:.0f} a second", flush=True
            )


def overload(flags: argparse.Namespace, lines: list[str]) -> None:
    with server(flags) as (port, _):
        before, _ = asyncio.run(in_turn(port, lines, CLIENTS))
        results = asyncio.run(at_a_rate(port, lines, OVERLOAD * before, seconds=10))
        after, _ = asyncio.run(in_turn(port, lines, CLIENTS))
    for status, count in sorted(Counter(status for status, _ in results).items()):
        print(f"{count:,} got {status}: {percentiles([s for t, s in results if t == status])}")
    print(f"Sentences a second: {before:.1f} before, and {after:.1f} straight after")


async def _troublemaker(port: int, address: int, kind: str, page: bytes) -> None:
    """Uploads a large file over and over, and waits for it, leaves, or stops sending."""
    body = b"".join(FORM % part for part in ((b"source", b"en"), (b"target", b"de")))
    body += FORM % (b'file"; filename="a.html', page) + b"--b--\r\n"
    while True:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            writer.write(UPLOAD % (address, len(body)))
            writer.write({"silent": b"", "stalls": body[:-1000]}.get(kind, body))
            await writer.drain()
            await (asyncio.sleep(2) if kind == "leaves" else reader.read(1))
        await asyncio.sleep(0.2)


async def _among_others(port: int, lines: list[str], kinds: list[str], page: bytes) -> list[tuple]:
    """One client's results, while others send the same sentences, and those `kinds` do worse."""
    others: list[asyncio.Task] = [
        asyncio.create_task(in_turn(port, lines[::-1] * 1000, PLAIN_CLIENTS))
    ]
    others += [asyncio.create_task(_troublemaker(port, *own, page)) for own in enumerate(kinds)]
    await asyncio.sleep(3)
    with contextlib.closing(await Connection().open(port)) as connection:
        results = [await connection.translate(line) for line in lines]
    for task in others:
        task.cancel()
    failures = await asyncio.gather(*others, return_exceptions=True)
    assert all(isinstance(own, asyncio.CancelledError) for own in failures), failures
    return results


def mixed(flags: argparse.Namespace, lines: list[str]) -> None:
    paragraphs = (
        f"<p>{line} <b>No. {n}</b></p>\n" for n, line in enumerate(itertools.cycle(lines))
    )
    page = "".join(
        itertools.islice(paragraphs, 4_000_000 * len(lines) // sum(len(x) + 25 for x in lines))
    ).encode()
    kinds = ["waits"] * 2 + ["leaves"] * 3 + ["stalls"] * 5 + ["silent"] * 10
    results: list[list[tuple]] = [[], []]
    with server(flags) as (port, _):
        for _ in range(flags.rounds):
            for own, others in zip(results, ([], kinds), strict=True):
                own += asyncio.run(_among_others(port, lines, others, page))
    for name, own in zip(("Plain load", "Mixed load"), results, strict=True):
        print(f"{name}: {percentiles([s for _, s in own])}; {dict(Counter(t for t, _ in own))}")
    plain, worse = (np.percentile([s for _, s in own], 99) for own in results)
    print(f"The 99th percentile is {worse / plain:.2f} times as long.")


def main() -> None:
    measures = {each.__name__: each for each in (throughput, latency, endurance, overload, mixed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("run", type=Path, help="from English to German")
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--engine", default="tensorflow")
    parser.add_argument("--lines", type=int, help="the first so many")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--requests", type=int, default=100_000, help="for endurance")
    flags = parser.parse_args()
    measures[flags.measure](flags, list(read_lines(flags.sentences))[: flags.lines])


if __name__ == "__main__":
    main()
