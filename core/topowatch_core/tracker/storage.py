"""The tracker's knowledge as the arrays of its schema, and back."""

import zlib
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerting.ledger import Entry, Ledger
from topowatch_core.alerts import Alert
from topowatch_core.channels import Channels
from topowatch_core.errors import StateError
from topowatch_core.estimate.beliefs import Beliefs, PhaseNames, SwitchBelief, Tally
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.holds import Hold, Holds
from topowatch_core.prediction.baseline import Baseline
from topowatch_core.prediction.model import Model, Places
from topowatch_core.prediction.neighbours import Neighbours, Predictions
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.sampling import Sampling
from topowatch_core.records import AreaRecords
from topowatch_core.state.schema import check
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.graph import LinkGraph
from topowatch_core.switches.links import Links
from topowatch_core.tracker import schema
from topowatch_core.tracker.knowledge import Knowledge, Schedule
from topowatch_core.window import Window

T = TypeVar("T")
Arrays = Mapping[str, NDArray]
_ALERT_FIELDS = [name for name in schema.SavedAlert.__struct_fields__ if name not in ("recorded", "observed")]
_ALL = schema.BELIEFS | schema.MODEL | schema.LINKS


def to_arrays(knowledge: Knowledge) -> dict[str, NDArray]:
    """The schema says what is taken from each part, so a renamed attribute fails here and loses nothing."""
    estimate, ledger = knowledge.estimate, knowledge.ledger
    parts: dict[str, Any] = {"channel": vars(estimate.beliefs)}
    if recent := knowledge.recent:
        baseline, neighbours = recent.model.baseline, recent.model.neighbours
        parts |= {
            "sampling": vars(baseline.sampling),
            "baseline": vars(baseline),
            "places": vars(recent.model.places),
        }
        parts |= {"neighbours": vars(neighbours), "predictions": vars(neighbours.predictions)}
    if links := knowledge.links:
        parts |= {
            "links": vars(links) | vars(links.graph) | {"graph": links.graph.layout.digest},
            "gaps": vars(links.gaps),
        }
    arrays = {}
    for key, array in _ALL.items():
        part, _, name = key.partition(".")
        if part in parts:
            arrays[key] = np.asarray(parts[part][name]).astype(array.dtype, copy=False)

    conclusions = vars(estimate) | {"supply": estimate.arrangement.supply}
    documents = {
        "progress": converted(vars(knowledge.schedule) | {"holds": knowledge.holds.all()}, schema.Progress),
        "conclusions": converted(
            {name: conclusions[name] for name in schema.Conclusions.__struct_fields__}, schema.Conclusions
        ),
        "ledger": schema.SavedLedger(
            [saved_entry(e) for _, e in sorted(ledger.entries.items())], ledger.withdrawn
        ),
        "records": schema.Records(checksum_of(estimate.records), ledger.records),
    }
    return arrays | {
        name: np.frombuffer(msgspec.json.encode(value, order="deterministic"), np.uint8)
        for name, value in documents.items()
    }


def from_arrays(
    arrays: Arrays, records: AreaRecords, channels: Channels, window: Window, has_classifier: bool
) -> Knowledge:
    has_model, has_links = (not keys.keys().isdisjoint(arrays) for keys in (schema.MODEL, schema.LINKS))
    if has_model:
        arrays = {key: np.array(value) for key, value in schema.MODEL_DEFAULTS.items()} | dict(arrays)
    check(
        arrays,
        schema.DOCUMENTS
        | schema.BELIEFS
        | (schema.MODEL if has_model else {})
        | (schema.LINKS if has_links else {}),
    )
    if len(arrays["channel.phase"]) != len(channels):
        raise StateError("has beliefs for other channels than its own")
    saved, progress = (
        document(arrays, "conclusions", schema.Conclusions),
        document(arrays, "progress", schema.Progress),
    )
    estimate = Estimate(
        records,
        channels,
        beliefs=Beliefs(**part(arrays, "channel")),
        switches={name: _into(SwitchBelief, belief) for name, belief in saved.switches.items()},
        supply=saved.supply,
        names={name: _into(PhaseNames, names) for name, names in saved.phase_names.items()},
        laterals=saved.laterals,
        tallies={name: _into(Tally, tally) for name, tally in saved.tallies.items() if has_classifier},
    )
    known, told = document(arrays, "records", schema.Records), document(arrays, "ledger", schema.SavedLedger)
    next_survey = progress.next_survey if known.checksum == checksum_of(records) else 0
    return Knowledge(
        window,
        estimate,
        Ledger(entries_of(told.alerts), known.subjects, told.withdrawn),
        Holds(tuple(_into(Hold, hold) for hold in progress.holds)),
        Schedule(
            progress.first,
            progress.today,
            progress.last_survey,
            next_survey,
            progress.backlog,
            progress.has_last_look,
        ),
        Recent(window, _model(arrays)) if has_model else None,
        _links(arrays, estimate) if has_links else None,
    )


def document(arrays: Arrays, key: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(arrays[key].tobytes(), type=kind)
    except msgspec.DecodeError as error:
        raise StateError(f"has a damaged {key!r}: {error}") from None


def part(arrays: Arrays, prefix: str) -> dict[str, Any]:
    return {
        key.partition(".")[2]: _thawed(array) for key, array in arrays.items() if key.startswith(f"{prefix}.")
    }


def checksum_of(records: AreaRecords) -> int:
    return zlib.crc32(msgspec.json.encode(records))


def saved_entry(entry: Entry) -> schema.SavedAlert:
    values = {name: getattr(entry.alert, name) for name in _ALERT_FIELDS}
    return schema.SavedAlert(**values, recorded=entry.recorded, observed=entry.observed)


def entries_of(alerts: list[schema.SavedAlert]) -> dict[tuple[str, str], Entry]:
    return {
        (saved.subject, saved.field): Entry(
            Alert(**{name: getattr(saved, name) for name in _ALERT_FIELDS}), saved.recorded, saved.observed
        )
        for saved in alerts
    }


def _model(arrays: Arrays) -> Model:
    baseline = Baseline(Sampling(**part(arrays, "sampling")), **part(arrays, "baseline"))
    neighbours = Neighbours(
        predictions=Predictions(**part(arrays, "predictions")), **part(arrays, "neighbours")
    )
    return Model(baseline, neighbours, Places(**part(arrays, "places")))


def _links(arrays: Arrays, estimate: Estimate) -> Links | None:
    """Under new records the watch goes on, unless they have redrawn the switch graph."""
    saved = part(arrays, "links")
    if saved["graph"] != estimate.layout.digest:
        return None
    graph = LinkGraph(estimate.layout, list(saved["metered"]), list(saved["live"]))
    return Links(graph, Gaps(**part(arrays, "gaps")), saved["since"], saved["placed"], list(saved["fed_by"]))


def converted(values: object, kind: type[T]) -> T:
    return msgspec.convert(msgspec.to_builtins(values, enc_hook=np.generic.item), kind)


def _into(kind: type[T], saved: msgspec.Struct) -> T:
    return kind(**msgspec.structs.asdict(saved))


def _thawed(array: NDArray) -> Any:
    if array.ndim == 0:
        return array.item()
    if array.dtype.kind != "U":
        return array
    # One string for each name, not for each channel.
    names, index = np.unique(array, return_inverse=True)
    return names.astype(object)[index]
