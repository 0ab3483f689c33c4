"""A whole trial, from the files to the files."""

import json

from topowatch.cases.visits import holds_answers
from topowatch.errors import BadInput
from topowatch.files.outputs import refuse_to_overwrite, write_file
from topowatch.files.scratch import scratch_folder
from topowatch.replay.inputs import make_folder, open_inputs
from topowatch.replay.pool import Runner
from topowatch.replay.progress import progress
from topowatch.replay.sorting import refuse_strangers, sort_by_area
from topowatch.review.visit_plan import plan_csv, plan_visits
from topowatch.trial import wording
from topowatch.trial.area import TrialJob
from topowatch.trial.page import page
from topowatch.trial.results import Results
from topowatch.trial.settings import TrialSettings


def trial(settings: TrialSettings, run_areas: Runner) -> list[str]:
    """Returns the text to print."""
    out = settings.out
    as_json, as_page, plan = outputs = [out / name for name in ("trial.json", "trial.html", "visits.csv")]
    others = [settings.switching_log, settings.power_series, settings.switch_model, settings.config]
    tables = [*settings.record_files(), *filter(None, others)]
    files, records = open_inputs(settings.readings, settings, [out, *outputs, *tables])
    refuse_to_overwrite(outputs, [*tables, *files.files], "--out")
    if plan.exists() and holds_answers(plan, settings.reading_format()):
        raise BadInput(f"{plan}: has been written in, and would be overwritten; choose another --out")
    factory = settings.monitor_factory(records.areas.values())
    make_folder(out)
    with scratch_folder(out) as scratch:
        readings = sort_by_area(files.read(), records.areas, scratch)
        refuse_strangers(readings, records.areas, tables[0])
        jobs = [
            TrialJob(records.areas[area], runs, factory, settings.changes, settings.seed)
            for area, runs in readings.by_area.items()
            if len(runs)
        ]
        with progress("trying", sum(len(job.readings) for job in jobs)) as advance:
            trials = list(run_areas(jobs, advance))

    results, snapshots = Results.of(trials), [area.snapshot for area in trials]
    alerts = (alert for area in trials for alert in area.alerts)
    visits = plan_visits(snapshots, alerts, settings.visit_findings, settings.visit_sample, settings.seed)
    write_file(as_json, json.dumps(results.to_dict(), indent=2).encode() + b"\n")
    write_file(as_page, page(results, visits).encode())
    addresses = {m: text for area in records.geography().values() for m, text in area.addresses.items()}
    by_area = {snapshot.area: snapshot for snapshot in snapshots}
    write_file(plan, plan_csv(visits, by_area.__getitem__, addresses))
    notes = list(records.notes)
    if left_out := len(readings.unknown) + files.tally.skipped.total():
        notes.append(f"{left_out:,} rows are unreadable or have no record; `topowatch inspect` names them.")
    if unread := files.tally.unread:
        notes.append(f"{len(unread):,} files were not read; `topowatch inspect` names them.")
    return [*wording.text(results, visits), "", *notes, f"Open {as_page} in a browser."]
