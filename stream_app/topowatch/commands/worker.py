"""`topowatch worker`: the live service."""

import asyncio
import gc

from topowatch.live.logs import start_logging
from topowatch.live.settings import ServiceSettings
from topowatch.review.settings import WebSettings
from topowatch.setting_groups import MonitorOptions, RecordsSettings


class Settings(ServiceSettings, WebSettings, MonitorOptions, RecordsSettings):
    """Watch the readings on Kafka. Start more workers with the same settings to share the areas."""


def run(settings: Settings) -> None:
    from topowatch.live.intake import POLL_MESSAGES
    from topowatch.live.service import Service

    start_logging(settings.log_format)
    # Otherwise the collector walks each poll's messages again and again, which costs as much as decoding.
    gc.set_threshold(POLL_MESSAGES * 2)
    asyncio.run(Service(settings).run())
