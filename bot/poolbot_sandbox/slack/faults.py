"""Ways to make the simulated Slack misbehave."""

from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine
from typing import Any

from poolbot_sandbox.slack.records import Ack, NotPossible, Rejected, Rejection
from poolbot_sandbox.slack.socket_mode import SocketMode
from poolbot_sandbox.slack.text import Json


class Injected(Rejected):
    """A refusal that a fault caused, and so no mistake of the app's."""


class Faults:
    """`method` is a Web API method's name, or "response_url". Each refusal caused here is listed in `fired`."""

    def __init__(self, link: SocketMode, run: Callable[[Coroutine[Any, Any, Any]], Any]) -> None:
        self._link, self._run = link, run
        self.fired: list[Rejection] = []
        self.retry_afters: defaultdict[str, list[int]] = defaultdict(list)
        self.dropped_replies: Counter[str] = Counter()
        self.errors: defaultdict[str, list[str]] = defaultdict(list)
        self.proxy_pages: list[tuple[int, dict[str, str]]] = []
        self.fatal_words: list[str] = []
        self.down = False
        self.revoked = False
        self._refused: tuple[str, ...] = ()

    def rate_limit(self, method: str, times: int = 1, retry_after: int = 1) -> None:
        self.retry_afters[method] += [retry_after] * times

    def refuse(self, method: str, error: str, times: int = 1) -> None:
        self.errors[method] += [error] * times

    def intercept(self, status: int = 200, headers: dict[str, str] | None = None) -> None:
        """Answer the next call with a web page, as a proxy on the way to Slack does."""
        self.proxy_pages.append((status, headers or {}))

    def fail_on(self, *words: str) -> None:
        """Answer with 500 every call whose body has all of these. With none, stop."""
        self.fatal_words = list(words)

    def drop_reply(self, method: str) -> None:
        """Carry out the next call, then cut the connection instead of answering."""
        self.dropped_replies[method] += 1

    def outage(self, down: bool = True) -> None:
        """Answer every request from the app with 503. Open sockets stay up."""
        self.down = down

    def refuse_blocks(self, *types: str) -> None:
        """Act as a workspace that has not been given these block types yet. With none, accept all again."""
        self._refused = types

    def refresh(self) -> None:
        """Ask the app to reconnect, as Slack does every few hours."""
        self._run(self._link.refresh())

    def drop_socket(self) -> None:
        """Cut the TCP connection with no close frame."""
        self._run(self._link.drop())

    def spend_next_url(self) -> None:
        """Fail the next socket's handshake, after which its URL counts as used."""
        self._link.handshakes_to_fail += 1

    def go_silent(self) -> None:
        """Leave the open sockets open but answer nothing on them. New ones work."""
        self._run(self._link.go_silent())

    def redeliver_last_event(self) -> Ack:
        if self._link.last_event is None:
            raise NotPossible("No event has been sent yet.")
        ack: Ack = self._run(self._link.deliver("events_api", self._link.last_event, retry_attempt=1))
        return ack

    def revoke_tokens(self) -> None:
        self.revoked = True
        self.drop_socket()

    def pass_time(self, seconds: float) -> None:
        """Age every trigger ID and response URL."""
        self._link.workspace.skew += seconds

    def check_blocks(self, blocks: list[Json]) -> None:
        for block in blocks:
            if block["type"] in self._refused:
                raise Injected("invalid_blocks", f"unsupported type: {block['type']}")

    def record(self, method: str, refusal: Rejected) -> None:
        """Keep injected refusals apart, so that a test with faults can still assert that the app made no mistake."""
        ledger = self.fired if isinstance(refusal, Injected) else self._link.workspace.rejections
        ledger.append(Rejection(method, refusal.error, refusal.detail))
