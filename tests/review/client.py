"""A plain HTTP client that follows no redirect and sends exactly the headers that it is given."""

import json
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode, urlsplit


@dataclass
class Answer:
    status: int
    headers: Message
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


def fetch(url: str, body: Any = None, form: Any = None, headers: dict[str, str] | None = None) -> Answer:
    parts, sent, content = urlsplit(url), {}, None
    if form is not None:
        sent, content = {"Content-Type": "application/x-www-form-urlencoded"}, urlencode(form)
    elif body is not None:
        sent, content = (
            {"Content-Type": "application/json"},
            body if isinstance(body, bytes) else json.dumps(body),
        )
    connection = HTTPConnection(parts.netloc, timeout=60)
    try:
        target = f"{parts.path or '/'}?{parts.query}"
        connection.request("GET" if content is None else "POST", target, content, sent | (headers or {}))
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode())
    finally:
        connection.close()


def decision(alert_id: str, action: str = "accept", **others: Any) -> dict[str, Any]:
    return {"alerts": [alert_id], "action": action, "name": "Tester"} | others
