"""`topowatch inspect`: say what readings hold, and whether they are good enough."""

from typing import Any

from pydantic import Field, model_validator

from topowatch.broker.settings import KafkaSettings
from topowatch.errors import BadInput
from topowatch.options.readings import ReadingsSettings
from topowatch.options.records import RecordsSettings
from topowatch.options.registry import RegistrySettings


class Settings(RegistrySettings, KafkaSettings, RecordsSettings, ReadingsSettings):
    broker: str | None = Field(None, description="Kafka's HOST:PORT, to sample the readings topic")  # type: ignore[assignment]
    sample: int = Field(10_000, ge=1, description="how many of the topic's newest messages to read")

    @model_validator(mode="before")
    @classmethod
    def _files_come_first(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A settings file that also serves the worker names a broker, whose password may not be at hand."""
        of_kafka = {*KafkaSettings.model_fields, *RegistrySettings.model_fields} - {"config"}
        return {key: value for key, value in given.items() if not (given.get("readings") and key in of_kafka)}


def run(settings: Settings) -> None:
    from topowatch.gis.records import Records
    from topowatch.inspection.account import account
    from topowatch.inspection.survey import ReadingSource, survey
    from topowatch.replay.inputs import meter_ids, open_inputs

    source: ReadingSource
    if settings.readings:
        source, records = open_inputs(
            settings.readings, settings, settings.record_files(), needs_records=False
        )
    elif settings.broker:
        from topowatch.live.sampling import TopicSample

        records = settings.read_records() if settings.record_files() else Records()
        form, listed = settings.reading_format(), meter_ids(records.areas)
        source = TopicSample(settings, form, settings.registry(), settings.sample, listed)
    else:
        raise BadInput("READINGS is missing; give a file or a folder of readings, or --broker")
    print(*account(source, records, survey(source, records.areas, tries=bool(settings.readings))), sep="\n")
