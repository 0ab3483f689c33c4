"""A whole replay, from the files to the files."""

from contextlib import ExitStack
from pathlib import Path

from topowatch.errors import BadInput
from topowatch.files.outputs import refuse_to_overwrite
from topowatch.files.readings import ReadingFiles
from topowatch.files.scratch import scratch_folder
from topowatch.replay.findings import find
from topowatch.replay.outputs import OUTPUT_NAMES, write_outputs
from topowatch.replay.pool import Runner
from topowatch.replay.settings import ReplaySettings
from topowatch.replay.sorting import refuse_strangers, sort_by_area
from topowatch.replay.state import carried_state
from topowatch.replay.summary import summary
from topowatch.review.folder import write_review
from topowatch.review.snapshot import Snapshot
from topowatch_core import AreaRecords


def replay(settings: ReplaySettings, run_areas: Runner) -> list[str]:
    """Returns the closing summary. The state is replaced last, so a failed run can simply be repeated."""
    out, form = settings.out, settings.reading_format()
    tables = [*settings.record_files(), *filter(None, [settings.switching_log, settings.power_series])]
    outputs = [*(out / name for name in OUTPUT_NAMES), *(out / "review").glob("*")]
    files, records = _open_inputs(settings, ignored=[out, *outputs, *tables])
    inputs = [*tables, *files.files, *filter(None, [settings.state, settings.switch_model, settings.config])]
    refuse_to_overwrite(outputs, inputs, "--out")
    factory = settings.monitor_factory(records.values())
    _make_folder(out)
    with ExitStack() as stack:
        state = stack.enter_context(carried_state(settings.state)) if settings.state else None
        # Beside the output, because the system's scratch folder is often held in memory.
        with scratch_folder(out) as scratch:
            readings = sort_by_area(files.read(), records, scratch)
            refuse_strangers(readings, records, tables[0])
            findings = find(
                readings, records, files.tally.skipped, factory, run_areas, state, settings.openmetrics
            )
        write_outputs(out, findings, settings.openmetrics)
        write_review(
            out,
            [
                Snapshot.of(a.records, a.topology, a.status.stream_time or findings.as_of, a.status.faulty)
                for a in findings.areas
            ],
            findings.alerts,
            meters=settings.meters,
            switches=settings.switches,
            form=form,
            readings_used=findings.used,
            rejected=findings.unused,
        )
    return list(summary(findings, files.tally.examples, out, settings.timezone))


def _open_inputs(
    settings: ReplaySettings, ignored: list[Path]
) -> tuple[ReadingFiles, dict[str, AreaRecords]]:
    """The problems of the readings' header and of the records are listed together."""
    problems: list[str] = []
    records: dict[str, AreaRecords] = {}
    try:
        records = settings.load_records()
    except BadInput as error:
        problems += error.problems
    try:
        listed = (meter.meter_id for area in records.values() for meter in area.meters)
        files = ReadingFiles(settings.readings, settings.reading_format(), ignored, settings.jobs > 1, listed)
        files.check_first_header()
    except BadInput as error:
        problems[:0] = error.problems
    if problems:
        raise BadInput(*problems)
    return files, records


def _make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"{out}: cannot be made a folder ({error.strerror}); choose another --out") from None
