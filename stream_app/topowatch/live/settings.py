"""What a user can set about a worker."""

from typing import Literal

from pydantic import Field

from topowatch.broker.settings import KafkaSettings
from topowatch.live.cadence import GRACE
from topowatch.options.monitor import MonitorOptions
from topowatch.options.records import RecordsSettings
from topowatch.options.registry import RegistrySettings
from topowatch.review.settings import WebSettings


class ServiceSettings(KafkaSettings):
    cadence_minutes: float = Field(
        60, gt=0, description="usual pause between two deliveries of an area; a longer one is learnt"
    )
    allow_future: bool = Field(
        False, description="take stamps over a day ahead of the clock, as from a fast simulation"
    )
    idle_seconds: float = Field(
        10, gt=0, description="an input partition that is quiet for this long no longer holds time back"
    )
    checkpoint_seconds: float = Field(
        10_800, gt=0, description="longest time between checkpoints; a crash repeats the work since the last"
    )
    session_seconds: float = Field(
        10, ge=1, le=60, description="a worker that is not heard for this long loses its areas to others"
    )
    log_format: Literal["text", "json"] = Field("text", description="json writes one object a line")

    @property
    def patience_seconds(self) -> float:
        return self.cadence_minutes * 60 * GRACE

    @property
    def intake_group(self) -> str:
        return f"{self.prefix}.intake"

    @property
    def monitors_group(self) -> str:
        return f"{self.prefix}.monitors"


class WorkerSettings(ServiceSettings, RegistrySettings, WebSettings, MonitorOptions, RecordsSettings):
    """Watch the readings on Kafka. Start more workers with the same settings to share the areas."""
