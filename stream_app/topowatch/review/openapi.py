"""The API's OpenAPI description, made from its endpoints so that the two cannot drift apart."""

from functools import cache
from importlib.metadata import version
from typing import Any, get_type_hints

import msgspec

from topowatch.review.api import ENDPOINTS, Download
from topowatch.review.views import Problem

_REFERENCE = "#/components/schemas/{name}"


@cache
def description() -> dict[str, Any]:
    schemas: dict[str, Any] = {}

    def content(form: Any) -> dict[str, Any]:
        if form is bytes:
            return {"text/csv": {"schema": {"type": "string"}}}
        if form is Download:
            return {"application/octet-stream": {}}
        (schema,), components = msgspec.json.schema_components([form], ref_template=_REFERENCE)
        schemas.update(components)
        return {"application/json": {"schema": schema}}

    paths: dict[str, Any] = {}
    for (method, path), endpoint in ENDPOINTS.items():
        hints = get_type_hints(endpoint)
        operation: dict[str, Any] = {
            "operationId": endpoint.__name__,
            "summary": endpoint.__doc__,
            "responses": {
                "200": {"description": "Done", "content": content(hints["return"])},
                "default": {"description": "Refused, with the reason", "content": content(Problem)},
            },
        }
        if method == "POST":
            body = hints.get("body", hints["query"])
            operation["requestBody"] = {"required": True, "content": content(body)}
        if method == "GET" or "body" in hints:
            operation["parameters"] = _parameters(hints["query"], path)
        paths.setdefault(path, {})[method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "topowatch review", "version": version("topowatch")},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}, {}],
    }


def _parameters(query: type, path: str) -> list[dict[str, Any]]:
    schema = msgspec.json.schema(query)["$defs"][query.__name__]
    return [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in path else "query",
            "required": name in schema["required"],
            "schema": parameter,
        }
        for name, parameter in schema["properties"].items()
    ]
