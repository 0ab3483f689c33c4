"""A whole replay, from the files to the files."""

from contextlib import ExitStack
from itertools import chain

from topowatch.files.outputs import refuse_to_overwrite
from topowatch.files.scratch import scratch_folder
from topowatch.gis.borders import find_borders
from topowatch.replay import no_records
from topowatch.replay.absurd import refuse_if_absurd
from topowatch.replay.borders import BorderCheck
from topowatch.replay.findings import find
from topowatch.replay.inputs import make_folder, open_inputs
from topowatch.replay.outputs import OUTPUT_NAMES, write_outputs
from topowatch.replay.pool import Runner
from topowatch.replay.regrouping import Regrouped
from topowatch.replay.settings import ReplaySettings
from topowatch.replay.sorting import refuse_strangers, sort_by_area
from topowatch.replay.state import carried_state
from topowatch.replay.summary import summary
from topowatch.replay.typed_outputs import TYPED_NAMES, write_typed_outputs
from topowatch.replay.unlisted import keep_readings, kept_readings
from topowatch.review.folder import write_review
from topowatch.review.snapshot import Snapshot


def replay(settings: ReplaySettings, run_areas: Runner) -> list[str]:
    """Returns the closing summary. The state is replaced last, so a failed run can simply be repeated."""
    out, form = settings.out, settings.reading_format()
    tables = [*settings.record_files(), *filter(None, [settings.switching_log, settings.power_series])]
    outputs = [*(out / name for name in OUTPUT_NAMES + TYPED_NAMES), *(out / "review").glob("*")]
    others = [*tables, *filter(None, [settings.state, settings.switch_model, settings.config])]
    ignored = [out, *outputs, *others]
    files, records = open_inputs(settings.readings, settings, ignored, settings.jobs > 1, needs_records=False)
    areas, notes = records.areas, records.notes
    refuse_to_overwrite(outputs, [*files.files, *others], "--out")
    factory = settings.monitor_factory(areas.values() or None)
    make_folder(out)
    with ExitStack() as stack:
        state = stack.enter_context(carried_state(settings.state)) if settings.state else None
        # Beside the output, because the system's scratch folder is often held in memory.
        with scratch_folder(out) as scratch:
            readings = sort_by_area(
                chain(kept_readings(state, files.tally.ids), files.read()), areas, scratch
            )
            if areas:
                refuse_strangers(readings, areas, tables[0])
            else:
                (readings, areas), notes = no_records.as_one_area(readings, scratch, state), [no_records.NOTE]
            borders = BorderCheck(find_borders(records), scratch)
            carried = Regrouped(state, areas, scratch) if state else None
            findings = find(
                readings,
                areas,
                files.tally.skipped,
                factory,
                run_areas,
                carried,
                settings.openmetrics,
                borders,
            )
            if state:
                keep_readings(state, readings, findings.as_of)
        refuse_if_absurd(findings, files.tally.name)
        write_outputs(out, findings, settings.openmetrics)
        snapshots = [
            Snapshot.taken(a.records, a.topology, a.status, a.voltages, findings.as_of)
            for a in findings.areas
        ]
        geography = records.geography()
        write_typed_outputs(out, findings, snapshots, geography)
        write_review(
            out,
            snapshots,
            findings.alerts,
            meters=settings.meters,
            switches=settings.switches,
            form=form,
            geography=geography,
            grid=settings.grid_source(),
            readings_used=findings.used,
            rejected=findings.unused,
            traced=findings.traced,
        )
    return list(summary(findings, files.tally, notes, out, settings.timezone))
