"""The server's end of Socket Mode: connections, envelopes and the deadline for their acks."""

import asyncio
import contextlib
import json
import secrets
import time
import uuid
from dataclasses import dataclass

from aiohttp import WSMsgType, web

from poolbot_sandbox.slack.directory import APP_ID
from poolbot_sandbox.slack.records import Ack, NoAck, Rejection
from poolbot_sandbox.slack.text import Json
from poolbot_sandbox.slack.workspace import Workspace

MAX_CONNECTIONS = 10


@dataclass(eq=False)
class Connection:
    socket: web.WebSocketResponse
    transport: asyncio.Transport
    retired: bool = False  # gets no more envelopes
    silent: bool = False


class SocketMode:
    def __init__(self, workspace: Workspace, ack_seconds: float) -> None:
        self.workspace = workspace
        self.ack_seconds = ack_seconds
        self.connections: list[Connection] = []
        self.last_event: Json | None = None
        self.handshakes_to_fail = 0
        self._tickets: set[str] = set()
        self._waiting: dict[str, asyncio.Future[tuple[float, Json]]] = {}
        self._arrived = asyncio.Event()

    @property
    def live(self) -> list[Connection]:
        return [connection for connection in self.connections if not connection.retired]

    def new_url(self) -> str:
        self._tickets.add(ticket := secrets.token_hex(12))
        return f"{self.workspace.origin.replace('http', 'ws', 1)}/link/{ticket}"

    async def serve(self, request: web.Request) -> web.StreamResponse:
        ticket = request.match_info["ticket"]
        if ticket not in self._tickets or len(self.live) >= MAX_CONNECTIONS or request.transport is None:
            self.workspace.rejections.append(Rejection("socket", "link_refused", "a used URL, or too many sockets"))
            raise web.HTTPForbidden
        self._tickets.remove(ticket)
        if self.handshakes_to_fail:
            self.handshakes_to_fail -= 1
            raise web.HTTPServiceUnavailable
        connection = Connection(web.WebSocketResponse(autoping=False), request.transport)
        await connection.socket.prepare(request)
        hello = {"type": "hello", "num_connections": len(self.live) + 1, "connection_info": {"app_id": APP_ID}}
        await connection.socket.send_json(hello | {"debug_info": {"approximate_connection_time": 18060}})
        self.connections.append(connection)
        self._arrived.set()
        self.workspace.announce()
        try:
            with contextlib.suppress(ConnectionError):
                await self._listen(connection)
        finally:
            self.connections.remove(connection)
            self.workspace.announce()
        return connection.socket

    async def _listen(self, connection: Connection) -> None:
        async for frame in connection.socket:
            if connection.silent:
                continue
            if frame.type == WSMsgType.PING:
                await connection.socket.pong(frame.data)
            elif frame.type == WSMsgType.TEXT:
                ack = json.loads(frame.data)
                if (waiter := self._waiting.pop(ack.get("envelope_id"), None)) and not waiter.done():
                    waiter.set_result((time.perf_counter(), ack.get("payload") or {}))

    async def deliver(self, kind: str, payload: Json, retry_attempt: int = 0) -> Ack:
        envelope_id = str(uuid.uuid4())
        envelope = {"type": kind, "envelope_id": envelope_id, "payload": payload}
        extras: Json = {"accepts_response_payload": kind != "events_api"}
        if kind == "events_api":
            self.last_event = payload
            extras |= {"retry_attempt": retry_attempt, "retry_reason": "timeout" if retry_attempt else ""}
        waiter = self._waiting[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(self.ack_seconds):
                while not self.live:  # a reconnection that fits inside the deadline loses nothing
                    self._arrived.clear()
                    await self._arrived.wait()
                sent = time.perf_counter()
                # Slack picks any connection, which is how a forgotten second copy of a bot steals commands.
                await secrets.choice(self.live).socket.send_json(envelope | extras)
                received, answer = await waiter
        except TimeoutError, ConnectionError:
            detail = f"no ack within {self.ack_seconds:g} s" if self.live else "the app is not connected"
            self.workspace.rejections.append(Rejection(kind, "operation_timeout", detail))
            raise NoAck(f"operation_timeout: {detail}") from None
        finally:
            self._waiting.pop(envelope_id, None)
        return Ack(received - sent, answer, response_url=payload.get("response_url"))

    async def refresh(self) -> None:
        for connection in self.live:
            connection.retired = True
            await connection.socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def drop(self) -> None:
        for connection in self.connections:
            connection.retired = True
            connection.transport.abort()

    async def go_silent(self) -> None:
        for connection in self.connections:
            connection.retired = connection.silent = True
