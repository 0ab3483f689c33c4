"""Fetches the schemas that messages name by their first five bytes."""

import time
from typing import TYPE_CHECKING, Any

from topowatch.errors import BadInput, Failure

if TYPE_CHECKING:
    from topowatch.files.avro import AvroSchema

FRAME_BYTES = 5
"""A zero, and the schema's id."""
TIMEOUT_SECONDS = 5
ASK_AGAIN_SECONDS = 60
"""About an id that the registry did not have."""
_NO_SUCH_SCHEMA = 40403


class RegistryDown(Failure):
    """The messages may well be sound. They must wait, and none may be rejected."""


class UnusableSchema(Exception):
    """The registry has answered, and the messages cannot be read."""


class Registry:
    def __init__(self, url: str, config: dict[str, Any]) -> None:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        self.url = url
        self._schemas: dict[int, AvroSchema | None] = {}
        self._unusable: dict[int, tuple[float, str]] = {}
        try:
            self._client = SchemaRegistryClient(
                config | {"url": url, "timeout": TIMEOUT_SECONDS, "max.retries": 0}
            )
        except OSError as error:
            raise BadInput(
                f"the schema registry's CA, certificate or key is no usable PEM file: {error}"
            ) from None

    def schema(self, number: int) -> "AvroSchema | None":
        """None if the messages are JSON."""
        now = time.monotonic()
        self._unusable = {
            n: known for n, known in self._unusable.items() if now - known[0] < ASK_AGAIN_SECONDS
        }
        if number not in self._schemas and number not in self._unusable:
            try:
                self._schemas[number] = self._fetch(number)
            except UnusableSchema as error:
                self._unusable[number] = now, str(error)
        if number in self._unusable:
            raise UnusableSchema(self._unusable[number][1])
        return self._schemas[number]

    def _fetch(self, number: int) -> "AvroSchema | None":
        from topowatch.files.avro import AvroSchema

        try:
            schema = self._client.get_schema(number)
            texts = self._texts(schema, set())
        except Exception as error:  # the client passes on whatever its HTTP library raises
            if getattr(error, "error_code", None) == _NO_SUCH_SCHEMA:
                raise UnusableSchema(f"the registry has no schema {number}") from None
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            raise RegistryDown(
                f"the schema registry at {self.url} does not give schema {number}: {cause}"
            ) from None
        if schema.schema_type == "JSON":
            return None
        if schema.schema_type not in (None, "AVRO"):
            raise UnusableSchema(f"it is {schema.schema_type}, which is not read; send JSON or Avro")
        try:
            return AvroSchema(texts)
        except ValueError as error:
            raise UnusableSchema(f"schema {number} is not Avro ({error})") from None

    def _texts(self, schema: Any, seen: set[tuple[str, int]]) -> list[str]:
        """Of the schemas that this one refers to, each before its first use, and then of itself."""
        texts = []
        for reference in schema.references or ():
            if (version := (reference.subject, reference.version)) not in seen:
                seen.add(version)
                texts += self._texts(self._client.get_version(*version, True).schema, seen)
        return [*texts, schema.schema_str]
