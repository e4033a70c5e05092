"""What is wrong with the pool's token. HTCondor passes over a bad file in silence."""

import base64
import json
import os
from math import inf
from pathlib import Path
from typing import NamedTuple


class Tokens(NamedTuple):
    expiry: float  # of the last that is usable
    fault: str = ""  # why none is
    issuers: frozenset[str] = frozenset()  # a daemon takes only a token from its own TRUST_DOMAIN


def examine_tokens(folder: Path | None, now: float) -> Tokens:
    if folder is None:
        return Tokens(inf)
    try:
        found = [_examine_token(path, now) for path in sorted(folder.iterdir()) if path.is_file()]
    except OSError as error:  # without the path: it may be the token itself, put under the wrong key
        return Tokens(0, f"The folder pool.token_directory cannot be read: {error.strerror}.")
    best = max(found, key=lambda each: each.expiry, default=Tokens(0, f"{folder} holds no token."))
    return best._replace(issuers=best.issuers.union(*(each.issuers for each in found)))


def _examine_token(path: Path, now: float) -> Tokens:
    status = path.stat()
    if status.st_uid != os.geteuid():
        return Tokens(0, f"{path} belongs to another user. Run poolbot as its owner, or chown it.")
    if status.st_mode & 0o077:
        return Tokens(0, f"{path} is open to other users. Give it mode 0600.")
    try:
        lines = [line for line in map(str.strip, path.read_text("ascii").splitlines()) if line and line[0] != "#"]
        if not lines:
            return Tokens(0, f"{path} is empty.")
        claims = [json.loads(base64.urlsafe_b64decode(line.split(".")[1] + "==")) for line in lines]
        expiry = max(float(each.get("exp", inf)) for each in claims)
    except ValueError, IndexError, AttributeError, TypeError:
        return Tokens(0, f"{path} is not a token on one line of plain ASCII, with no byte order mark.")
    issuers = frozenset(str(each.get("iss")) for each in claims)
    return Tokens(expiry, "", issuers) if expiry > now else Tokens(0, f"The token in {path} has expired.")
