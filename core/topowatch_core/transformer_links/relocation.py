"""A meter that belongs to another area's transformer, and what that means for the answers and the alerts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from topowatch_core.alerts import Alert, Evidence
from topowatch_core.readings import TERMINALS
from topowatch_core.records import PHASES, AreaRecords
from topowatch_core.topology import ChannelAnswer, NameBasis, Topology

SURE = 0.99


@dataclass(frozen=True, slots=True)
class Relocation:
    meter_id: str
    transformer: str
    """Blank if it seems to be on another, but not surely."""
    phases: dict[int, tuple[str, float]]
    """By terminal: the phase as that transformer names it, and the confidence."""
    phase_names: NameBasis
    evidence: Evidence


def relocated(topology: Topology, relocations: Iterable[Relocation]) -> Topology:
    by_meter = {relocation.meter_id: relocation for relocation in relocations}

    def answer(old: ChannelAnswer) -> ChannelAnswer:
        if not (new := by_meter.get(old.meter_id)):
            return old
        if not new.transformer:
            return ChannelAnswer(old.meter_id, old.channel, "", "", "", 0.0, 0.0, 0.0, old.phase_names)
        phase, sure = new.phases.get(TERMINALS.index(old.channel), ("", 0.0))
        return ChannelAnswer(
            old.meter_id, old.channel, new.transformer, "", phase, SURE, 0.0, sure, new.phase_names
        )

    return replace(topology, channels=tuple(map(answer, topology.channels))) if by_meter else topology


def relocation_alerts(
    records: AreaRecords, relocations: Iterable[Relocation], earlier: Sequence[Alert], since: int, now: int
) -> Iterator[Alert]:
    """What the area has said of these meters in its `earlier` alerts is withdrawn."""
    by_meter = {relocation.meter_id: relocation for relocation in relocations if relocation.transformer}
    claims = []
    for record in records.meters:
        if new := by_meter.get(record.meter_id):
            found = [("transformer", record.transformer, new.transformer)]
            phases = [new.phases.get(terminal, ("", 0.0)) for terminal in range(max(new.phases) + 1)]
            wrong = any(record.phase_of(k) not in (-1, PHASES.find(p)) for k, (p, _) in enumerate(phases))
            if wrong and new.phase_names != "nothing" and min(sure for _, sure in phases) >= SURE:
                found.append(("phase", record.phase, "".join(phase for phase, _ in phases)))
            claims += [
                Alert(
                    "record_mismatch",
                    records.area,
                    record.meter_id,
                    field,
                    before,
                    after,
                    since,
                    now,
                    SURE,
                    "",
                    new.evidence,
                )
                for field, before, after in found
                if before
            ]
    standing = {alert.id for alert in claims}
    for alert in earlier:
        is_claim = alert.kind == "record_mismatch" and alert.field in ("phase", "feeder", "transformer")
        if is_claim and alert.subject in by_meter and alert.id not in standing:
            yield replace(alert, kind="withdrawal", withdraws=alert.id, detected_at=now)
    yield from claims
