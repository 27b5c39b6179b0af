"""Who a client is, and its share of what the server has little of."""

import contextlib
import ipaddress
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from starlette.exceptions import HTTPException

from t2t_repro.server import limits


class Client(NamedTuple):
    address: str
    key: str = ""


def network_of(address: str) -> str:
    """With IPv6, one machine has a whole /64."""
    with contextlib.suppress(ValueError):
        own = ipaddress.IPv6Address(address)
        return str(own.ipv4_mapped or ipaddress.ip_network((int(own), 64), strict=False))
    return address


def busy() -> HTTPException:
    return HTTPException(429, "the server is busy. Try again soon.", {"Retry-After": "1"})


class Shares:
    """Anyone may take what is free. When nothing is, a client may still take up to an equal share.

    So the total can pass the limit, but only as the logarithm of the number of clients.
    """

    def __init__(self, limit: Callable[[], int]) -> None:
        self._limit, self._held, self.total = limit, Counter[Client](), 0

    def check(self, client: Client, amount: int) -> None:
        share = self._limit() / (len(self._held) + (client not in self._held))
        if self.total + amount > self._limit() and self._held[client] + amount > share:
            raise busy()

    def add(self, client: Client, amount: int) -> None:
        """A negative amount is given back."""
        self._held[client] += amount
        self.total += amount
        if not self._held[client]:
            del self._held[client]


class Room:
    def __init__(self) -> None:
        self.requests = Shares(lambda: limits.REQUESTS_IN_HAND)
        self.bytes = Shares(lambda: limits.BYTES_IN_HAND)


class Ticket:
    """What one request holds. It is its address's until its key is known."""

    def __init__(self, room: Room, address: str) -> None:
        self._room, self.client = room, Client(network_of(address))
        self._bytes, self._requests, self._holders = 0, 0, 1

    def has_received(self, size: int) -> None:
        if size > limits.SMALL_BODY_BYTES:
            self._room.bytes.check(self.client, size - self._bytes)
            self._room.bytes.add(self.client, size - self._bytes)
            self._bytes = size

    def admit(self, key: str) -> None:
        """Only now is it a request in hand."""
        self._room.bytes.add(self.client, -self._bytes)
        size, self._bytes, self.client = self._bytes, 0, self.client._replace(key=key)
        self.has_received(size)
        self._room.requests.check(self.client, 1)
        self._room.requests.add(self.client, 1)
        self._requests = 1

    def hold(self) -> None:
        """For work that goes on after the answer, and will `release` it too."""
        self._holders += 1

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._room.bytes.add(self.client, -self._bytes)
            self._room.requests.add(self.client, -self._requests)
