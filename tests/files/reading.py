"""Writes small files and reads them back as plain tuples."""

from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.readings import read_in_time_order
from topowatch_core.readings import TERMINALS

HEADER = "timestamp,meter_id,channel,voltage\n"


def epoch(iso: str) -> int:
    return int(datetime.fromisoformat(iso).timestamp())


def write(folder: Path, text: str, name: str = "readings.csv", encoding: str = "utf-8") -> Path:
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


def read(*paths: Path, listed=(), **form) -> tuple[list[tuple], dict[str, int]]:
    """The (time, meter, channel, voltage) of each different reading, and the skipped ones by reason."""
    skipped = Counter()
    readings = {
        (int(time), batch.meter_ids[meter], TERMINALS[terminal], round(float(voltage), 3))
        for batch in read_in_time_order(paths, ReadingFormat(**form), skipped, listed)
        for time, meter, terminal, voltage in zip(
            batch.time, batch.meter, batch.terminal, batch.voltage, strict=True
        )
    }
    return sorted(readings), dict(skipped)


def refusal(*paths: Path, **form) -> str:
    with pytest.raises(BadInput) as error:
        read(*paths, **form)
    return str(error.value)
