"""The files that a replay writes."""

import json
from collections import Counter
from operator import attrgetter
from pathlib import Path

import polars as pl

from topowatch.files.outputs import whole_file, write_file
from topowatch.files.safe_csv import csv_bytes, csv_of_columns
from topowatch.metrics.backfill import write_openmetrics
from topowatch.replay.findings import Findings
from topowatch_core.alerts import iso_time

OUTPUT_NAMES = (
    "meters.csv",
    "switches.csv",
    "unobserved.csv",
    "alerts.jsonl",
    "summary.json",
    "metrics.om",
    "report.html",
)
_METER_COLUMNS = (
    *("meter_id", "channel", "transformer", "feeder", "phase"),
    *("transformer_confidence", "feeder_confidence", "phase_confidence", "phase_names"),
)
_UNCERTAINTIES = ("epistemic", "aleatoric")
_SERVICE_COLUMNS = ("service_transformer", "service_transformer_confidence")
_SWITCH_COLUMNS = ("switch_id", "state", "confidence")


def write_outputs(out: Path, findings: Findings, openmetrics: bool) -> None:
    channels = [
        channel
        for area in findings.areas
        for channel in sorted(area.topology.channels, key=lambda channel: (channel.meter_id, channel.channel))
    ]
    has_uncertainty = any(channel.epistemic is not None for channel in channels)
    has_services = any(meter.service_transformer for area in findings.areas for meter in area.records.meters)
    columns = _METER_COLUMNS + _UNCERTAINTIES * has_uncertainty + _SERVICE_COLUMNS * has_services
    _write_table(out / "meters.csv", columns, channels)
    switches = [switch for area in findings.areas for switch in area.topology.switches]
    _write_table(out / "switches.csv", _SWITCH_COLUMNS, switches)
    unobserved = [
        (meter, area.records.area) for area in findings.areas for meter in sorted(area.status.unobserved)
    ]
    write_file(out / "unobserved.csv", csv_bytes(("meter_id", "area"), unobserved))
    with whole_file(out / "alerts.jsonl") as draft, draft.open("wb") as file:
        file.writelines(json.dumps(alert.to_dict()).encode() + b"\n" for alert in findings.alerts)
    summary = {
        "as_of": iso_time(findings.as_of),
        "readings": findings.readings,
        "used": findings.used,
        "unused": findings.unused,
        "alerts": dict(sorted(Counter(alert.kind for alert in findings.alerts).items())),
    }
    write_file(out / "summary.json", json.dumps(summary, indent=2).encode() + b"\n")
    if openmetrics:
        with whole_file(out / "metrics.om") as draft:
            write_openmetrics(draft, [area.series for area in findings.areas])


def _write_table(path: Path, columns: tuple[str, ...], answers: list) -> None:
    def cells(values: list) -> pl.Series:
        texts = {
            v: None if v is None else str(round(v, 4) if isinstance(v, float) else v) for v in set(values)
        }
        return pl.Series(list(map(texts.__getitem__, values)), dtype=pl.String)

    write_file(
        path, csv_of_columns(columns, [cells(list(map(attrgetter(name), answers))) for name in columns])
    )
