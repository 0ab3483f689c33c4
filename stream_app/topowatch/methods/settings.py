"""The settings that choose the methods."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from topowatch.settings import CommandSettings


class SwitchSettings(CommandSettings):
    """What training and watching have in common."""

    switch_method: Literal["default", "random-forest", "svm", "naive-bayes", "online"] = Field(
        "default", description="how switch states are found; all but default and online need --switch-model"
    )
    switch_model: Path | None = Field(None, description="the file that `topowatch train` writes")
    switching_log: Path | None = Field(None, description="table of switch_id, timestamp, state")
    time_selection: Literal["all", "night", "dynamic"] = Field(
        "all", description="intervals to use: all, 22:00-05:00 local time, or those with PV below load"
    )
    power_series: Path | None = Field(
        None, description="table of timestamp, pv, load and optionally area, for --time-selection dynamic"
    )


class MethodSettings(SwitchSettings):
    phase_method: Literal["default", "hierarchical", "self-training", "label-spreading", "bnn"] = Field(
        "default", description="how phases are found"
    )
    feeder_method: Literal["default", "mfp-hierarchical", "mfp-knn", "knn"] = Field(
        "default", description="how feeders are found"
    )
