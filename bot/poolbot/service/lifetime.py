"""Starting and stopping the service."""

import ctypes
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from poolbot.reply.errors import Refused
from poolbot.service.tasks import tasks
from poolbot.site import Site
from poolbot.store.database import SERVICE_LOCK

log = logging.getLogger(__name__)
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from malloc.h


@contextmanager
def running_service(site: Site) -> Iterator[threading.Event]:
    """Runs the tasks until the block ends. Yields an event that SIGTERM or Ctrl-C sets."""
    with site.database.locks.hold(SERVICE_LOCK) as alone:
        if not alone:
            raise Refused(
                f"Another poolbot service is running on {site.settings.state_dir}.",
                "Stop it first, or set state_dir to another folder.",
            )
        _log_as_json()
        _give_memory_back()
        stop = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stop.set())
        sys.setswitchinterval(0.001)  # so that busy commands cannot keep an acknowledgement waiting
        threads = [
            threading.Thread(target=task.repeat, args=[stop], name=task.name, daemon=True) for task in tasks(site)
        ]
        for thread in threads:
            thread.start()
        log.info("started", extra={"state_dir": str(site.settings.state_dir)})
        try:
            yield stop
        finally:
            stop.set()
            for thread in threads:
                thread.join(2)  # whatever is cut short is resumed at the next start
            site.hooks.await_all()
            log.info("stopped")


def _give_memory_back() -> None:
    """By default glibc keeps, for each thread, as much as that thread once needed for a large answer."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_MMAP_THRESHOLD, 128 * 1024)


def _log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper("iso"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.format_exc_info,
            ],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("poolbot").setLevel(logging.INFO)
    logging.getLogger("poolbot_commands").setLevel(logging.INFO)
