"""What a user can set about a worker."""

from typing import Literal

from pydantic import Field

from topowatch.broker.settings import KafkaSettings
from topowatch.options.monitor import MonitorOptions
from topowatch.options.records import RecordsSettings
from topowatch.review.settings import WebSettings


class ServiceSettings(KafkaSettings):
    cadence_minutes: float = Field(
        60, gt=0, description="longest usual pause between two deliveries of an area; 1440 for nightly"
    )
    idle_seconds: float = Field(
        10, gt=0, description="an input partition that is quiet for this long no longer holds time back"
    )
    checkpoint_seconds: float = Field(
        900, gt=0, description="longest time between checkpoints; a crash repeats the work since the last"
    )
    session_seconds: float = Field(
        10, ge=1, le=60, description="a worker that is not heard for this long loses its areas to others"
    )
    log_format: Literal["text", "json"] = Field("text", description="json writes one object a line")

    @property
    def patience_seconds(self) -> float:
        """Deliveries are never quite punctual, so one is overdue only after a cadence and a half."""
        return self.cadence_minutes * 60 * 1.5

    @property
    def intake_group(self) -> str:
        return f"{self.prefix}.intake"

    @property
    def monitors_group(self) -> str:
        return f"{self.prefix}.monitors"


class WorkerSettings(ServiceSettings, WebSettings, MonitorOptions, RecordsSettings):
    """Watch the readings on Kafka. Start more workers with the same settings to share the areas."""
