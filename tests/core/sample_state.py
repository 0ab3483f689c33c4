"""Writes the sample of today's state format: python -m tests.core.sample_state

Run it when VERSION has been raised. The sample of a released version is never written again.
"""

import json
from dataclasses import asdict
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from topowatch_core import AreaMonitor
from topowatch_core.state.pieces import VERSION
from topowatch_sim import small_area

SAMPLES = Path(__file__).parent / "states"
EXPECTED = "expected.json"


def write_sample() -> Path:
    area = small_area(days=4, grid={"homes": 12, "feeders": 2, "ties": 1})
    monitor = AreaMonitor(area.records)
    for day in area.days():
        day.readings.voltage[day.readings.meter == 0] *= 10
        # The watermark leaves the last day half judged and half pending.
        monitor.update(day.readings, watermark=int(day.times[48]))
    expected = {
        "records": asdict(area.records),
        "status": asdict(monitor.status()),
        "topology": asdict(monitor.topology()),
    }
    path = SAMPLES / f"version-{VERSION}.zip"
    with ZipFile(path, "x") as archive:
        for name, data in (monitor.export() | {EXPECTED: json.dumps(expected).encode()}).items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)
    return path


if __name__ == "__main__":
    print(write_sample())
