"""The /health and /metrics endpoints."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from poolbot.reply.errors import BadUsage, StorageError
from poolbot.site import Site
from poolbot.underway import stuck


class _Metrics(logging.Handler):
    """Counted from the log, so that no other code loads Prometheus's client, and the two cannot disagree."""

    def __init__(self, site: Site, ready: threading.Event) -> None:
        super().__init__()
        self.registry = registry = CollectorRegistry()
        self._commands = Histogram("poolbot_command_seconds", "Commands", ("verb", "outcome"), registry=registry)
        self._failures = Counter(
            "poolbot_chore_failures", "Rounds of a chore that failed", ("chore",), registry=registry
        )
        for name, meaning, value in (
            ("poolbot_connected", "1 while Slack's socket is up, or not used", ready.is_set),
            ("poolbot_unsent_messages", "Messages waiting for Slack", site.outbox.count_unsent),
            ("poolbot_closed_nodes", "Nodes that poolbot keeps closed", lambda: len(site.nodes.closed.all())),
        ):
            Gauge(name, meaning, registry=registry).set_function(value)

    def emit(self, record: logging.LogRecord) -> None:
        fields = vars(record)
        if record.msg == "command":
            self._commands.labels(fields["verb"], fields["failure"] or "done").observe(fields["seconds"])
        elif "chore" in fields:
            self._failures.labels(fields["chore"]).inc()


def _health(site: Site, ready: threading.Event) -> tuple[int, str]:
    """The pool's own troubles do not count: restarting the bot would not cure them."""
    if work := stuck():  # first, because it may be holding the database
        return 503, f"Stuck: {', '.join(work)}.\n"
    try:
        site.database.try_writing()
    except StorageError:
        return 503, "The database cannot be written.\n"
    return (200, "ok\n") if ready.is_set() else (503, "Slack is not connected.\n")


@contextmanager
def monitoring(site: Site, ready: threading.Event) -> Iterator[None]:
    settings = site.settings.monitor
    if settings.port is None:
        yield
        return
    metrics = _Metrics(site, ready)

    class Pages(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            status, text = _health(site, ready) if self.path == "/health" else (404, "Try /health or /metrics.\n")
            if self.path == "/metrics":
                status, text = 200, generate_latest(metrics.registry).decode()
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_arguments: object) -> None:
            """Scrapes would drown the log."""

    try:
        server = ThreadingHTTPServer((settings.host, settings.port), Pages)
    except (OSError, TypeError) as error:  # the second for a name that cannot be encoded
        cause = getattr(error, "strerror", "that is not a host name")
        raise BadUsage(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}.", "Change monitor.port or monitor.host."
        ) from None
    with server:
        logging.getLogger().addHandler(metrics)
        threading.Thread(target=server.serve_forever, name="monitor", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
