"""What all areas of a worker share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from topowatch.live.border_exchange import BorderExchange
from topowatch.live.outlets import Outlets
from topowatch.live.settings import ServiceSettings
from topowatch.monitor_factory import MonitorFactory
from topowatch_core.records import Work


@dataclass(slots=True)
class Hosting:
    factory: MonitorFactory
    outlets: Outlets
    settings: ServiceSettings
    borders: BorderExchange | None = None
    work: Callable[[], Sequence[Work]] = tuple
    """The switching log as it stands."""
    is_crowded: bool = False
    """Memory is short, so after each use trackers give up their caches, and windows pack their older days."""
