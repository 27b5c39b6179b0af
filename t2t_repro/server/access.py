"""Who may use the server: holders of a key, and pages from the origins that are allowed."""

import dataclasses
import hashlib
import hmac
import ipaddress
import re
from collections.abc import Sequence
from pathlib import Path

from starlette.exceptions import HTTPException

from t2t_repro.base.errors import UserError
from t2t_repro.text.lines import read_lines

ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://(\[[0-9a-f:.]+\]|[^/:@\s?#*]+)(:\d+)?")
USUAL_PORTS = {("http", ":80"), ("https", ":443")}


@dataclasses.dataclass(frozen=True)
class Access:
    keys: Sequence[str] = ()
    origins: Sequence[str] = ()

    def check_key(self, given: object) -> None:
        if not self.keys:
            return
        if not given:
            raise HTTPException(400, "this server needs an api_key.")
        # Digests are all of one length, and every key is compared.
        theirs = _digest(str(given))
        if not sum(hmac.compare_digest(_digest(key), theirs) for key in self.keys):
            raise HTTPException(403, "the api_key is not valid.")

    def check_origin(self, origin: str | None, host: str | None) -> None:
        """Browsers name the page behind each POST. Other clients name none.

        Any site can point its own name at this machine, so a page is taken for ours only if it
        came by an address, or from localhost.
        """
        if origin is None or origin in self.origins or "*" in self.origins:
            return
        parts = ORIGIN.fullmatch(origin)
        if not (parts and f"{parts[2]}{parts[3] or ''}" == host and _is_fixed(parts[2])):
            raise HTTPException(
                403, f"pages from there need --allow_origin={origin if parts else '*':.200}"
            )


def read_keys(path: Path) -> list[str]:
    lines = map(str.strip, read_lines(path))
    if not (keys := [line for line in lines if line and not line.startswith("#")]):
        raise UserError(f"{path} has no key. Put one on each line.")
    return keys


def origin_of(text: str) -> str:
    """As a browser spells it."""
    if text == "*":
        return text
    if not (parts := ORIGIN.fullmatch(text.lower().removesuffix("/"))):
        raise ValueError(text)
    scheme, name, port = parts.groups("")
    return f"{scheme}://{name}{'' if (scheme, port) in USUAL_PORTS else port}"


def _is_fixed(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return name == "localhost"
    return True


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
