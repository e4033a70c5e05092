"""The process that has the bindings loaded. It makes no call itself, and forks a worker for each one.

The bindings hold the GIL, can block for ever and can exit the interpreter. A fork costs about a millisecond, keeps no
security session that a daemon's restart would make stale, and is killed by the kernel at its deadline.
"""

import os
import pickle
import signal
import socket
import sys

from poolbot.condor import _bindings


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the workers
    _bindings.log_failures()
    bot = socket.socket(fileno=sys.stdin.fileno())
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
        name, arguments, deadline = pickle.load(requests)  # noqa: S301 - a private socket to our parent
        signal.setitimer(signal.ITIMER_REAL, deadline)  # with no handler, SIGALRM kills even inside C code
        try:
            answer = True, getattr(_bindings, name)(*arguments)
        except Exception as error:  # noqa: BLE001 - the bindings' exceptions cannot be pickled, so all cross as text
            answer = False, f"{type(error).__name__}: {error}"
        pickled = pickle.dumps(answer)
        del answer  # before the bot builds its own copy
        channel.sendall(pickled)


if __name__ == "__main__":
    main()
