"""A Bokeh server in a thread of its own, that only its owner's browser can read."""

import asyncio
import secrets
from collections.abc import Callable
from threading import Thread

from bokeh.document import Document
from bokeh.resources import Resources
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.web import ErrorHandler, RequestHandler

LOOPBACK = "127.0.0.1"
HOSTS = (LOOPBACK, "localhost")  # with any port, since ssh may forward another


class Server:
    """Serves the pages that `fill` makes at `url`, whose path is a secret."""

    def __init__(self, fill: Callable[[Document], object], port: int) -> None:
        try:
            self._sockets = bind_sockets(port, LOOPBACK)
        except (OSError, OverflowError) as error:
            raise OSError(f"cannot listen on port {port} ({error}); choose another") from None
        token = secrets.token_urlsafe(16)
        self.port: int = self._sockets[0].getsockname()[1]
        self.url = f"http://{LOOPBACK}:{self.port}/{token}/"
        self._application = _Guarded(fill, prefix=token, extra_websocket_origins=HOSTS)
        self._closing = asyncio.Event()
        self._loop = asyncio.SelectorEventLoop()
        self._thread = Thread(target=self._run, name="atrxr viewer", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        http = HTTPServer(self._application)
        server = BaseServer(IOLoop.current(), self._application, http)
        http.add_sockets(self._sockets)
        server.start()
        await self._closing.wait()
        server.stop()
        await http.close_all_connections()


class _Guarded(BokehTornado):
    """Refuses a request without the token, for another host name, or from another site's page."""

    def find_handler(self, request: HTTPServerRequest, **kwargs: object) -> HTTPMessageDelegate:
        own = f"http://{request.host}"
        token = request.path[: len(self.prefix)]
        if (
            request.host_name in HOSTS
            and request.headers.get("Origin", own) == own
            and secrets.compare_digest(token.encode(), self.prefix.encode())
        ):
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})

    def resources(self, absolute_url: str | bool | None = None) -> Resources:
        """Our own copy of the scripts that are needed, whatever BOKEH_RESOURCES says."""
        parts = ["bokeh", "bokeh-widgets"]
        return Resources("server", root_url=f"{self.prefix}/", components=parts)

    def log_request(self, handler: RequestHandler) -> None:
        """Keep the token out of logs."""
