"""Serve a flight's report for review, to this machine's own browser and to no other page."""

from __future__ import annotations

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from spanwatch.errors import SpanwatchError
from spanwatch.files import StrPath
from spanwatch.report.review import Action, Review
from spanwatch.survey.folder import FlightFolder

MAX_REQUEST_BYTES = 10_000
_PICTURE = re.compile(r"report_files/([0-9a-f]{16})\.jpg")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class ReviewServer(ThreadingHTTPServer):
    """Everything lies under a secret path, which other pages and other users cannot know."""

    def __init__(self, review: Review, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.review, self.secret = review, secrets.token_urlsafe(16)
        self.hosts = {f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")}
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"

    def handle_error(self, request: object, client_address: object) -> None:
        """Browsers drop the pictures that were scrolled past; that is no error."""


@contextmanager
def review_server(path: StrPath, port: int = 0) -> Iterator[ReviewServer]:
    """A server that holds the folder's lock; call `serve_forever` on it."""
    folder = FlightFolder(path)
    if not folder.run().report:
        raise SpanwatchError(f"{path} has no report; run detect again without --no-report.")
    with folder.locked():
        review = Review(folder)
        try:
            server = ReviewServer(review, port)
        except (OSError, OverflowError):
            raise SpanwatchError(
                f"Port {port} cannot be used; choose another with --port."
            ) from None
        try:
            yield server
        finally:
            server.server_close()
            review.publish()


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        route, review = self._route(), self.server.review
        if route == "":
            review.publish()
            self._send_file(review.folder.report_file, "text/html; charset=utf-8")
        elif route == "review":
            self._send(HTTPStatus.OK, b'{"review": true}')
        elif picture := _PICTURE.fullmatch(route or ""):
            self._send_file(review.folder.picture(picture[1]), "image/jpeg")
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "Open the address that `spanwatch review` printed.")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self._route() != "review" or self.headers.get_content_type() != "application/json":
            return self._refuse(HTTPStatus.FORBIDDEN, "Only the review page may send decisions.")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "That is no decision.")
        try:
            photo = self.server.review.apply(
                Action.model_validate_json(self.rfile.read(int(length)))
            )
        except ValueError as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        except SpanwatchError as error:
            return self._refuse(HTTPStatus.INSUFFICIENT_STORAGE, str(error))
        return self._send(HTTPStatus.OK, json.dumps(photo).encode())

    def _route(self) -> str | None:
        """The path after the secret; None for a foreign host (DNS rebinding), origin or secret."""
        host, (_, secret, route) = self.headers.get("Host"), [*self.path.split("/", 2), "", "?"][:3]
        is_ours = (
            host in self.server.hosts
            and self.headers.get("Origin") in (None, f"http://{host}")
            and secrets.compare_digest(secret.encode(), self.server.secret.encode())
        )
        return route if is_ours and self.path.count("/") > 1 else None

    def _send_file(self, path: Path, kind: str) -> None:
        if path.is_file():
            self._send(HTTPStatus.OK, path.read_bytes(), kind)
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "That file is gone; run detect again.")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, json.dumps({"error": message}).encode())

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "application/json") -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The log would only repeat the secret."""
