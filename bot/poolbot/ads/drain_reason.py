"""A drain's DrainReason, which tells whose it is."""

MARK = "nokill:"  # begins the reason of a drain that is to evict nothing
EVICTING = "evict:"
_SIGNATURE = ", poolbot "


def signed_reason(prefix: str, reason: str, person: str, operation: str) -> str:
    """A DrainReason. It ends with the operation's id, by which we know our own drain after a restart or a lost reply."""
    return f"{prefix} {reason} (by {person}{_SIGNATURE}{operation})"


def operation_of(drain_reason: str) -> str:
    """The id of the operation that started a drain, or nothing if it is not ours."""
    _, signature, tail = drain_reason.rpartition(_SIGNATURE)
    return tail[:-1] if signature and tail.endswith(")") else ""


def signer_of(drain_reason: str) -> str | None:
    """Who asked for a drain of ours."""
    return drain_reason.rpartition(_SIGNATURE)[0].rpartition("(by ")[2] if operation_of(drain_reason) else None


def defrag_reason(daemon: str) -> str:
    """The DrainReason that this defrag daemon gives."""
    return f"Defrag {daemon}"


def is_defrag_reason(reason: str) -> bool:
    return reason.startswith(defrag_reason(""))
