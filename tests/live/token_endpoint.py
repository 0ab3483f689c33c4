"""A stand-in for an identity provider. Its tokens are unsigned, which a test broker accepts."""

import base64
import json
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs
from uuid import uuid4

SCOPE, LIFETIME_SECONDS = "kafka", 600


def _token(subject: str) -> str:
    now = int(time.time())
    claims = {"sub": subject, "iat": now - 1, "exp": now + LIFETIME_SECONDS, "jti": uuid4().hex}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return "".join(part.decode().rstrip("=") + "." for part in parts)


@contextmanager
def token_endpoint(key_and_certificate: Path, client: tuple[str, str]) -> Iterator[str]:
    credentials = "Basic " + base64.b64encode(":".join(client).encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            is_known = self.headers["Authorization"] == credentials
            if not is_known or form != {"grant_type": ["client_credentials"], "scope": [SCOPE]}:
                self.send_error(401)
                return
            body = json.dumps({"access_token": _token(client[0]), "expires_in": LIFETIME_SECONDS}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(key_and_certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}/token"
        finally:
            server.shutdown()
