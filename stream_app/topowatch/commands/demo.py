"""`topowatch demo`: the whole product on a simulated grid, with no broker."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Field

from topowatch.process import interrupted_by_sigterm, run_until_stopped
from topowatch.review.settings import WebSettings


class Settings(WebSettings):
    """Watch a simulated grid, and print the monitor's alerts beside the changes that were planted."""

    seed: int = Field(0, ge=0, description="the same seed gives the same output")
    speed: float = Field(7200, gt=0, description="times real time")
    days: int | None = Field(None, ge=1, description="stop after this many days, the warm-up aside")


def run(settings: Settings) -> None:
    settings.require_token()

    from topowatch.demo.running import Demo

    with interrupted_by_sigterm(), TemporaryDirectory(prefix="topowatch-demo-") as folder:
        demo = Demo(Path(folder), settings.seed, settings.days)
        run_until_stopped(lambda: demo.serve(settings, settings.speed))
    demo.commentary.close()
