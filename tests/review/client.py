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


def good_request(url: str, method: str, path: str, alert_id: str, headers: Any = None) -> Answer:
    """A request that this route can meet, on the example area."""
    name = {"meter": "m1", "switch": "S3", "transformer": "T1"}.get(path.rpartition("/")[2])
    query = f"id={name}" if name else "area=north" if path.endswith("/area") else ""
    body: Any = decision(alert_id) if method == "POST" else None
    if path == "/api/confirmations":
        body = {"name": "Crew", "sightings": [{"subject": "m2", "field": "phase", "value": "B"}]}
    elif path == "/api/confirmations.csv":
        query, body, headers = (
            "name=Crew",
            b"meter_id,phase\nm3,C\n",
            {"Content-Type": "text/csv"} | (headers or {}),
        )
    return fetch(f"{url}{path.format(alert_id=alert_id)}?{query}", body, None, headers)
