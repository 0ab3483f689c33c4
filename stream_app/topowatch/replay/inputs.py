"""Opens the readings and the records, and the folder for the results."""

from collections.abc import Collection, Mapping
from pathlib import Path

from topowatch.errors import BadInput
from topowatch.files.readings import ReadingFiles
from topowatch.gis.records import Records
from topowatch.options.records import RecordsSettings
from topowatch_core import AreaRecords


def open_inputs(
    readings: list[Path],
    settings: RecordsSettings,
    ignored: Collection[Path],
    threaded: bool = False,
    needs_records: bool = True,
) -> tuple[ReadingFiles, Records]:
    """The problems of the readings' header and of the records are listed together."""
    problems: list[str] = []
    records = Records()
    try:
        if needs_records or settings.record_files():
            records = settings.read_records()
    except BadInput as error:
        problems += error.problems
    try:
        files = ReadingFiles(readings, settings.reading_format(), ignored, threaded, meter_ids(records.areas))
        files.check_first_header()
    except BadInput as error:
        problems[:0] = error.problems
    if problems:
        raise BadInput(*problems)
    return files, records


def meter_ids(areas: Mapping[str, AreaRecords]) -> list[str]:
    return [meter.meter_id for area in areas.values() for meter in area.meters]


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"{out}: cannot be made a folder ({error.strerror}); choose another --out") from None
