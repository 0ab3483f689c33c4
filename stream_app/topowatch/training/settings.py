"""What a user can set about `topowatch train`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from topowatch.methods.settings import SwitchSettings
from topowatch.options.readings import ReadingsSettings
from topowatch.options.records import RecordsSettings


class TrainingSettings(ReadingsSettings, RecordsSettings, SwitchSettings):
    """Give readings and --switching-log, or only --grid to train on simulations of that file."""

    switch_method: Literal["default", "random-forest", "svm", "naive-bayes", "online"] = Field(
        "random-forest", description="the classifier; default means random-forest, and online naive-bayes"
    )
    switch_model: Path = Field(description="the model file to write")
    switch_features: Literal["gaps", "voltages"] = Field(
        "gaps", description="gaps between the sides' voltage steps, or the paper's plain voltages"
    )
    meters_per_feeder: int = Field(8, ge=1, description="the most meters to use on each side of a bar")
    resolution: float = Field(0.1, ge=0.001, le=5, description="of the meters to simulate, in volts")
    seed: int = Field(0, ge=0, lt=2**32, description="the same seed gives the same result")
