"""The simulator's HTTP side: who may call it, the app's routes, and the faults that strike on the wire."""

import json
from collections.abc import Callable
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler

from poolbot_sandbox.slack.faults import Injected
from poolbot_sandbox.slack.page import Page
from poolbot_sandbox.slack.records import Rejected
from poolbot_sandbox.slack.socket_mode import SocketMode
from poolbot_sandbox.slack.text import Json
from poolbot_sandbox.slack.web_api import WebApi


class Server:
    def __init__(self, api: WebApi, link: SocketMode) -> None:
        self.api, self.link, self.workspace, self.faults = api, link, api.workspace, api.faults

    def application(self, page: Page) -> web.Application:
        app = web.Application(middlewares=[self._own_origin_only])
        app.router.add_route("*", "/api/{method}", self._method)
        app.router.add_post("/respond/{key}", self._response_url)
        app.router.add_get("/link/{ticket}", self._socket)
        app.router.add_routes(page.routes())
        return app

    @web.middleware
    async def _own_origin_only(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The page acts as any user with no login. Origin keeps other sites out, and Host stops DNS rebinding."""
        own = f"http://{request.headers.get('Host')}"
        names = (self.workspace.origin, self.workspace.origin.replace("127.0.0.1", "localhost"))
        if own not in names or request.headers.get("Origin", own) != own:
            raise web.HTTPForbidden(text=f"The simulator answers only at {self.workspace.origin}/")
        return await handler(request)

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        if self.faults.down or self.faults.revoked:
            raise web.HTTPServiceUnavailable if self.faults.down else web.HTTPForbidden
        return await self.link.serve(request)

    async def _method(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        response = await self._answer(
            request, method, lambda args: self.api.call(method, bearer or args.get("token", ""), args), 200
        )
        response.headers["x-oauth-scopes"] = ",".join(self.workspace.scopes)
        return response

    async def _response_url(self, request: web.Request) -> web.Response:
        url = self.workspace.origin + request.path
        return await self._answer(request, "response_url", lambda args: self.api.respond(url, args), 400)

    async def _answer(
        self, request: web.Request, method: str, act: Callable[[Json], Json], refusal_status: int
    ) -> web.Response:
        body = await request.text()
        if self.faults.proxy_pages:
            status, headers = self.faults.proxy_pages.pop(0)
            return web.Response(text="<h1>Blocked</h1>", content_type="text/html", status=status, headers=headers)
        if self.faults.down:
            return self._refuse(method, Injected("service_unavailable"), 503)
        if self.faults.fatal_words and all(word in body for word in self.faults.fatal_words):
            return self._refuse(method, Injected("internal_error"), 500)
        if errors := self.faults.errors[method]:
            return self._refuse(method, Injected(errors.pop(0)), refusal_status)
        if waits := self.faults.retry_afters[method]:
            response = self._refuse(method, Injected("ratelimited"), 429)
            response.headers["Retry-After"] = str(waits.pop(0))
            return response
        try:
            result = act(dict(request.query) | _arguments(body, request.content_type))
        except Rejected as refusal:
            return self._refuse(method, refusal, refusal_status)
        if self.faults.dropped_replies[method] and request.transport:
            self.faults.dropped_replies[method] -= 1
            self.faults.record(method, Injected("reply_dropped"))
            request.transport.abort()
        return web.json_response({"ok": True} | result)

    def _refuse(self, method: str, refusal: Rejected, status: int) -> web.Response:
        self.faults.record(method, refusal)
        why = {"response_metadata": {"messages": [f"[ERROR] {refusal.detail}"]}} if refusal.detail else {}
        return web.json_response({"ok": False, "error": refusal.error, **why}, status=status)


def _arguments(body: str, content_type: str) -> Json:
    if content_type != "application/json":
        return dict(parse_qsl(body))
    try:
        args = json.loads(body or "{}")
    except ValueError:
        raise Rejected("invalid_json") from None
    if not isinstance(args, dict):
        raise Rejected("json_not_object")
    return args
