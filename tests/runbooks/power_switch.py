"""Rebooting a sandbox's nodes from a hook."""

import sys
import threading
from contextlib import contextmanager


@contextmanager
def power_switch(lab, dead=()):
    """A reboot hook that leaves a note, and a thread that restarts the master of the node that it names."""
    requests, stop, reboots = lab.folder / "reboots", threading.Event(), []
    requests.touch()

    def serve():
        while not stop.wait(0.1):
            for machine in requests.read_text().split()[len(reboots) :]:
                reboots.append(machine)
                host = next(host for host in lab.hosts if host.machine == machine)
                host.stop() if host in dead else host.restart()

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield (
            {
                "command": [
                    sys.executable,
                    "-c",
                    "import sys; print(sys.argv[2], file=open(sys.argv[1], 'a'))",
                    str(requests),
                    "{node}",
                ]
            },
            reboots,
        )
    finally:
        stop.set()
        thread.join()
