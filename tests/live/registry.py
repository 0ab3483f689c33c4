"""A stand-in for a schema registry on loopback: the two requests that a reader makes."""

import base64
import io
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import fastavro


class StandInRegistry:
    def __init__(self, login: str | None = None, tls: ssl.SSLContext | None = None) -> None:
        self.is_down = False
        self._answers: dict[str, dict] = {}
        self._parsed: dict[int, Any] = {}
        self._named: dict[str, Any] = {}
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status, answer = registry._answer(self.path.partition("?")[0])
                if (
                    login
                    and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}"
                ):
                    status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}"

    def register(self, schema: Any, kind: str = "AVRO", refers_to: int | None = None) -> bytes:
        """The frame of its messages."""
        number = len(self._answers) + 1
        answer: dict[str, Any] = {"schema": json.dumps(schema)} | (
            {} if kind == "AVRO" else {"schemaType": kind}
        )
        if refers_to:
            answer["references"] = [{"name": "part", "subject": f"s{refers_to}", "version": 1}]
        if kind == "AVRO":
            self._parsed[number] = fastavro.parse_schema(schema, self._named if refers_to else {})
            self._named = self._parsed[number].get("__named_schemas", {})
        self._answers[str(number)] = answer
        return b"\0" + number.to_bytes(4)

    def avro(self, frame: bytes, value: Any) -> bytes:
        fastavro.schemaless_writer(file := io.BytesIO(), self._parsed[int.from_bytes(frame)], value)
        return frame + file.getvalue()

    def _answer(self, path: str) -> tuple[int, dict]:
        if self.is_down:
            return 503, {"error_code": 50003, "message": "Unavailable"}
        _, kind, name, last, *_ = path.split("/")
        number = last if kind == "schemas" else name.removeprefix("s")
        if number not in self._answers:
            return 404, {"error_code": 40403, "message": "Schema not found"}
        version = {} if kind == "schemas" else {"subject": name, "version": 1, "id": int(number)}
        return 200, self._answers[number] | version

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


def record(name: str, **fields: Any) -> dict:
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


MILLISECONDS = {"type": "long", "logicalType": "timestamp-millis"}
TERMINAL = {"type": "enum", "name": "Terminal", "symbols": ["L1", "L2", "L3"]}
TENTHS = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 1}
READING = record(
    "Reading", timestamp=MILLISECONDS, meter_id="string", channel=TERMINAL, voltage=["null", "double"]
)
