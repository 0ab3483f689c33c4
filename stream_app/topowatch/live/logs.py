"""The worker's log, as text or as JSON lines."""

import json
import logging
from datetime import UTC, datetime

REPEAT_SECONDS = 60


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class _Repeats(logging.Filter):
    """While a broker is away, the Kafka libraries say so many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()
        self._since = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("topowatch"):
            return True
        if record.created - self._since > REPEAT_SECONDS:
            self._said, self._since = set(), record.created
        opening = record.getMessage()[:30]
        is_new = opening not in self._said
        self._said.add(opening)
        return is_new


def start_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_Repeats())
    text = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(_JsonFormatter() if log_format == "json" else text)
    # The Kafka libraries print their requests at lower levels, and those can hold credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("topowatch").setLevel(logging.INFO)
