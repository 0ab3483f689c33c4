"""`topowatch score`: how a replay compares with the truth, or with a field audit."""

import json
from pathlib import Path

from pydantic import Field
from pydantic_settings import CliPositionalArg

from topowatch.errors import BadInput
from topowatch.options.records import RecordsSettings


class Settings(RecordsSettings):
    """The records are the case's own, unless --meters names others."""

    case: CliPositionalArg[Path | None] = Field(None, description="folder with meters.csv and truth/")
    out: CliPositionalArg[Path | None] = Field(None, description="folder that replay wrote")
    visits: Path | None = Field(
        None, description="a visit plan that crews have filled in, in place of both folders"
    )
    details: bool = Field(False, description="list each miss and each false alert")
    as_json: bool = Field(False, description="print the figures as one JSON object")


def run(settings: Settings) -> None:
    if not settings.visits:
        _score_case(settings)
    elif settings.case:
        raise BadInput("give --visits or the two folders, not both; the plan holds what the monitor said")
    else:
        _score_visits(settings.visits, settings)


def _score_visits(path: Path, settings: Settings) -> None:
    from topowatch.cases.visits import audit_figures, audit_summary, judge_visits, read_visits

    audit = judge_visits(read_visits(path, settings.reading_format()))
    if settings.as_json:
        print(json.dumps(audit_figures(audit)))
    else:
        print(*audit_summary(audit), *(["", *audit.misses] if settings.details else []), sep="\n")


def _score_case(settings: Settings) -> None:
    from topowatch.cases.reading import read_findings, read_truth
    from topowatch.cases.summary import details, summary
    from topowatch_core.scoring import score

    case, out = settings.case, settings.out
    if case is None or out is None:
        raise BadInput("give the case's folder and the replay's: topowatch score CASE OUT, or give --visits")
    if not settings.record_files():
        switches = case / "switches.csv"
        files = {"meters": case / "meters.csv", "switches": switches if switches.exists() else None}
        settings = settings.model_copy(update=files)
    records = list(settings.load_records().values())
    truth, findings = read_truth(case / "truth", records, settings.reading_format()), read_findings(out)
    audited = {channel.meter_id for channel in truth.channels}
    if audited and audited.isdisjoint(meter.meter_id for area in records for meter in area.meters):
        raise BadInput(
            f"{case / 'truth/meters.csv'}: lists no meter of the records; check the ids' leading zeros"
        )
    result = score(records, truth, findings)
    if settings.as_json:
        print(json.dumps(result.figures()))
    else:
        print(*summary(result), *(["", *details(result)] if settings.details else []), sep="\n")
