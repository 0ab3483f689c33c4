"""`topowatch worker`: the live service."""

import asyncio

from topowatch.live.logs import start_logging
from topowatch.live.settings import ServiceSettings
from topowatch.review.settings import WebSettings
from topowatch.setting_groups import MonitorOptions, RecordsSettings


class Settings(ServiceSettings, WebSettings, MonitorOptions, RecordsSettings):
    """Watch the readings on Kafka. Start more workers with the same settings to share the areas."""


def run(settings: Settings) -> None:
    from topowatch.live.service import Service

    start_logging(settings.log_format)
    asyncio.run(Service(settings).run())
