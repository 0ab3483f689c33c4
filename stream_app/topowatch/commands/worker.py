"""`topowatch worker`: the live service."""

import asyncio
import gc

from topowatch.live.logs import start_logging
from topowatch.live.settings import WorkerSettings as Settings
from topowatch.process import keep_freed_memory


def run(settings: Settings) -> None:
    from topowatch.live.intake import POLL_MESSAGES
    from topowatch.live.service import Service

    start_logging(settings.log_format)
    # Otherwise the collector walks each poll's messages again and again, which costs as much as decoding.
    gc.set_threshold(POLL_MESSAGES * 2)
    keep_freed_memory()
    asyncio.run(Service(settings).run())
