"""`topowatch inspect`: say what readings hold, and whether they are good enough."""

from topowatch.options.readings import ReadingsSettings
from topowatch.options.records import RecordsSettings


class Settings(RecordsSettings, ReadingsSettings):
    pass


def run(settings: Settings) -> None:
    from topowatch.files.readings import ReadingFiles
    from topowatch.inspection.account import account
    from topowatch.inspection.survey import survey

    records = settings.load_records() if settings.record_files() else {}
    listed = (meter.meter_id for area in records.values() for meter in area.meters)
    files = ReadingFiles(settings.readings, settings.reading_format(), settings.record_files(), listed=listed)
    print(*account(files, records, survey(files, records)), sep="\n")
