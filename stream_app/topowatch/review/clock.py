"""Times as people read them. A page or a report chooses its zone; all else is in UTC."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from zoneinfo import ZoneInfo

_zone: ContextVar[str] = ContextVar("zone", default="UTC")


@contextmanager
def shown_in(name: str | None) -> Iterator[None]:
    token = _zone.set(name or "UTC")
    try:
        yield
    finally:
        _zone.reset(token)


def zone() -> str:
    return _zone.get()


def local(when: int | datetime) -> datetime:
    there = ZoneInfo(zone())
    return datetime.fromtimestamp(when, there) if isinstance(when, int) else when.astimezone(there)


def moment(when: int | datetime) -> str:
    return local(when).isoformat(" ", "minutes")[:16]


def zoned(when: int) -> str:
    return f"{moment(when)} {local(when).tzname()}"


def duration(seconds: int) -> str:
    count, unit = (
        (round(seconds / 86_400), "day") if seconds >= 2 * 86_400 else (round(seconds / 3_600), "hour")
    )
    return f"{count:,} {unit}{'s' * (count != 1)}"
