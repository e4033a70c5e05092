"""The process that has the bindings loaded, and the workers that it forks. They take and return plain values.

The bindings hold the GIL, can block for ever and can exit the interpreter. So a worker makes one call at a time, and the
kernel kills it at that call's deadline. It stays for another only after a question that left nothing behind in it.
"""

import contextlib
import gc
import json
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import classad2
import htcondor2

# RemoteParam refuses to ask for a knob that is spelt differently, has a daemon prefix or has only its built-in
# default, and downloads every name first. The daemon resolves all of that itself when it is asked directly.
from htcondor2.htcondor2_impl import _remote_param_get, _remote_param_keys, _remote_param_set

Values = dict[str, Any]
_DECODER = json.JSONDecoder(strict=False)
_LONGEST_IDLE = 90  # seconds, which is from one poll to the next
_MOST_CALLS = 500  # the bindings leak a little
_LONG_ANSWER = 100_000  # bytes. Only an exit gives back the memory that a longer one took
_LEAVES_NOTHING = {"ads", "collectors", "jobs", "history", "knobs", "priorities", "identity"}


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the workers
    htcondor2.enable_debug("D_ALWAYS")  # the cause of a failure appears only there
    bot = socket.socket(fileno=sys.stdin.fileno())
    gc.freeze()  # or each worker's first collection would copy every page
    while descriptors := socket.recv_fds(bot, 1, 2)[1]:
        if os.fork() == 0:
            try:
                bot.close()
                _serve(*descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
    # The bot has gone. No write of its may land after a new bot has looked at the pool.
    os.killpg(0, signal.SIGKILL)


def _serve(connection: int, log: int) -> None:
    os.dup2(log, sys.stderr.fileno())
    with socket.socket(fileno=connection) as channel, channel.makefile("rb") as requests:
        for calls_left in reversed(range(_MOST_CALLS)):
            name, arguments, deadline, repeatable = pickle.load(requests)  # noqa: S301 - a private socket to our parent
            signal.setitimer(signal.ITIMER_REAL, deadline)  # with no handler, SIGALRM kills even inside C code
            arguments += (partial(_start_again, channel, deadline),) if name == "knobs" else ()
            succeeded, answer = _call(name, arguments)
            unchanged = succeeded and name in _LEAVES_NOTHING and not _is_brokered(arguments[0])
            stays = repeatable and unchanged and calls_left and len(answer) < _LONG_ANSWER
            channel.sendall(b"+" if stays else b".")
            channel.sendall(answer)
            if not stays:
                return
            _clear_log()
            signal.setitimer(signal.ITIMER_REAL, _LONGEST_IDLE)


def _call(name: str, arguments: tuple[Any, ...]) -> tuple[bool, bytes]:
    try:
        if _is_brokered(arguments[0]):
            _go_through_broker(arguments[0])
        return True, pickle.dumps((True, globals()[name](*arguments)))
    except Exception as error:  # noqa: BLE001 - the bindings' exceptions cannot be pickled, so all cross as text
        return False, pickle.dumps((False, f"{type(error).__name__}: {error}"))


def _clear_log() -> None:
    """Or what is in it would be taken for the cause of the next failure."""
    os.ftruncate(sys.stderr.fileno(), 0)
    os.lseek(sys.stderr.fileno(), 0, os.SEEK_SET)


def _is_brokered(address: str) -> bool:
    return "CCBID=" in address


def _start_again(channel: socket.socket, deadline: float) -> None:
    """The deadline is for one answer. Over a slow link, a hundred of them rightly take longer."""
    signal.setitimer(signal.ITIMER_REAL, deadline)
    channel.sendall(b" ")


def _expect_call_back(expected: bool) -> None:
    """For the bindings, and for a program that this worker runs."""
    for name, value in {"USE_SHARED_PORT": "false", "TOOLS_ASSUME_FIREWALLS": str(not expected)}.items():
        htcondor2.param[name] = os.environ[f"_CONDOR_{name}"] = value


def _go_through_broker(address: str) -> None:
    """A daemon behind CCB connects back to its caller, unless the broker carries the call. From 25.12 it can."""
    _expect_call_back(False)
    try:
        htcondor2.ping(address, "READ")
    except htcondor2.HTCondorException:
        _expect_call_back(True)
        _clear_log()


def _plain(ad: Any) -> Values:
    try:
        values = _from_json(ad)
    except UnicodeDecodeError, ValueError:
        values = _salvage(ad)
    # Interned, so that many ads share one copy of each name, here and after the pickle.
    return {sys.intern(name.lower()): value for name, value in values.items()}


def _from_json(ad: Any) -> Values:
    """Only in the raw JSON does an expression differ from a string that imitates one: its slashes are escaped."""
    marked = ad.formatJson().replace(r'"\/Expr(', r'"\u0000').replace(r')\/"', '"')
    values: Values = _DECODER.decode(marked)
    return values


def _all_plain(found: list[Any]) -> list[Values]:
    """Frees each ad once it is converted, so that a long answer is not held twice."""
    plain = [_plain(found.pop()) for _ in range(len(found))]
    return plain[::-1]


def _salvage(ad: Any) -> Values:
    """One byte that is not UTF-8, which any user can put in a job, spoils the JSON of the whole ad."""
    values: Values = {}
    for name in ad.keys():  # noqa: SIM118 - a ClassAd, not a dict
        try:
            values |= _from_json(classad2.ClassAd({name: ad.lookup(name)}))
        except UnicodeDecodeError, ValueError:
            escaped = repr(ad.lookup(name))
            values[name] = escaped[1:-1] if re.fullmatch(r'"(?:[^"\\]|\\.)*"', escaped) else "\0" + escaped
    return values


def _location(address: str) -> Any:
    # send_command accepts only a few ad types, and not a startd's or defrag's. The address alone decides who hears it.
    return classad2.ClassAd(
        {
            "MyType": "DaemonMaster",
            "MyAddress": address,
            "CondorVersion": htcondor2.version(),
            "Name": "",
            "Machine": "",
        }
    )


def ads(address: str, kind: str, constraint: str, attributes: list[str]) -> list[Values]:
    """Asks the collector or, given its address, one of several or a startd. directQuery can return another machine's slot."""
    found = htcondor2.Collector(address or None).query(htcondor2.AdType[kind], constraint, attributes)
    return _all_plain(found)


def collectors(_address: str) -> list[str]:
    return re.findall(r"[^\s,]+", htcondor2.param.get("COLLECTOR_HOST", ""))


def jobs(address: str, constraint: str, attributes: list[str], limit: int, option: str = "Default") -> list[Values]:
    schedd = htcondor2.Schedd(_location(address))
    return _all_plain(schedd.query(constraint, attributes, limit=limit, opts=htcondor2.QueryOpt[option]))


def history(address: str, source: str, constraint: str, attributes: list[str], limit: int, until: str) -> list[Values]:
    location = _location(address)
    read = {
        "jobs": lambda: htcondor2.Schedd(location).history,
        "runs": lambda: htcondor2.Schedd(location).jobEpochHistory,
        "startd": lambda: htcondor2.Startd(location).history,
    }[source]()
    return _all_plain(read(constraint, attributes, limit, classad2.ExprTree(until) if until else None))


def knobs(address: str, names: list[str], pattern: str, answered: Callable[[], None]) -> dict[str, str]:
    location = _location(address)
    if pattern:
        listed = {key.rpartition(".")[2] for key in _remote_param_keys(location._handle).upper().split(",")}
        names = [*names, *(name for name in filter(re.compile(pattern).fullmatch, listed) if name not in names)]
    values = {}
    for name in names:  # a connection each
        values[name] = _remote_param_get(location._handle, name)
        answered()
    return {name: value for name, value in values.items() if value != "Not defined"}


def priorities(address: str) -> dict[str, float]:
    # From the tenth user on, the bindings misfile "Name12" as "Name1" of user 2. The suffixes still pair up.
    users = [_plain(ad) for ad in htcondor2.Negotiator(_location(address)).getPriorities()]
    return {ad[key]: ad.get(f"priority{key[4:]}", 0) for ad in users for key in ad if re.fullmatch(r"name\d*", key)}


def identity(address: str, level: str) -> str:
    return str(htcondor2.ping(address, level).get("MyRemoteUserName", ""))


def trust_domain(address: str) -> str:
    """A daemon tells it in the handshake, also to a caller that it then refuses. Only the debug output shows it."""
    htcondor2.enable_debug("D_SECURITY:2")
    with contextlib.suppress(htcondor2.HTCondorException):
        htcondor2.ping(address, "READ")
    output = os.pread(sys.stderr.fileno(), 1_000_000, 0).decode(errors="replace")
    found = re.search(r'server responded with.*?TrustDomain = "([^"]*)"', output, re.DOTALL)
    return found[1] if found else ""


def set_knob(address: str, name: str, value: str) -> None:
    location = _location(address)
    # Runtime entries are keyed by exact spelling. Lower case shares its entry with condor_config_val -rset.
    _remote_param_set(location._handle, name.lower(), value)


def run_config_val(address: str, program: str, arguments: list[str]) -> tuple[int, str]:
    """The bindings cannot write persistent config. The program runs here, to share a worker's deadline and environment."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # while it is ignored, every exit status reads as 0
    deadline = signal.getitimer(signal.ITIMER_REAL)[0]
    done = subprocess.run(
        [program, "-address", address, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
        preexec_fn=lambda: signal.setitimer(signal.ITIMER_REAL, deadline),  # so that it does not outlive this worker
    )
    if done.returncode and _is_brokered(address) and htcondor2.param.get("TOOLS_ASSUME_FIREWALLS") == "True":
        _expect_call_back(True)  # the program may be too old to go through the broker
        return run_config_val(address, program, arguments)
    return done.returncode, done.stderr


def command(address: str, number: int, target: str | None) -> None:
    htcondor2.send_command(_location(address), number, target)


def drain(address: str, check: str, start: str, reason: str) -> None:
    # A check that does not parse is dropped, and the drain then goes ahead unguarded. So this raises first.
    classad2.ExprTree(check)
    graceful, stay_closed = htcondor2.DrainType.Graceful, htcondor2.CompletionType.Nothing
    htcondor2.Startd(_location(address)).drainJobs(graceful, stay_closed, check, start, reason)


def cancel_drain(address: str, request_id: str) -> None:
    htcondor2.Startd(_location(address)).cancelDrainJobs(request_id)


def kill_job(address: str, slot: str) -> None:
    htcondor2.Startd(_location(address)).vacateSlot(slot, htcondor2.VacateType.Fast)


if __name__ == "__main__":
    main()
