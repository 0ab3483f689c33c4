"""`topowatch publish`: files of readings to Kafka."""

from collections import Counter

from pydantic import Field

from topowatch.broker.settings import KafkaSettings
from topowatch.options.readings import ReadingsSettings
from topowatch.options.records import RecordsSettings


class Settings(KafkaSettings, RecordsSettings, ReadingsSettings):
    """Send readings to Kafka in time order, keyed by area.

    The areas come from --meters, or else from a meters.csv beside the readings. Without either, all
    messages share one key.
    """

    speed: float | None = Field(None, gt=0, description="times real time; else as fast as Kafka takes them")


def run(settings: Settings) -> None:
    from topowatch.files.readings import read_in_time_order
    from topowatch.live.publisher import publish

    skipped: Counter[str] = Counter()
    unread: list[str] = []
    area_of = _areas_of_meters(settings)
    batches = read_in_time_order(settings.readings, settings.reading_format(), skipped, area_of, unread)
    count = publish(batches, settings, area_of, settings.speed)
    print(f"Published {count:,} readings to {settings.topic('readings')}.")
    for reason, rows in sorted(skipped.items()):
        print(f"Left out {rows:,}: {reason.replace('_', ' ')}.")
    for name in unread:
        print(f"Not read: {name}")


def _areas_of_meters(settings: Settings) -> dict[str, str]:
    from topowatch.live.records_watch import areas_of_meters

    if not settings.record_files() and settings.readings:
        beside = {name: settings.readings[0].with_name(f"{name}.csv") for name in ("meters", "switches")}
        settings = settings.model_copy(update={name: path for name, path in beside.items() if path.is_file()})
    if not (settings.meters or settings.grid):
        return {}
    return areas_of_meters(settings.load_records())
