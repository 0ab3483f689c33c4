"""Finds the columns that say what a row's voltages are, in which unit, or how good."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from topowatch.files.form import ReadingFormat
from topowatch.files.headers import READING_ROLES, key_of, renamed
from topowatch.files.labels import meaning_of, split_words
from topowatch.files.paths import segments, shared_depth
from topowatch.files.roles import Candidate, best
from topowatch.files.voltage_columns import VoltageColumn

LABEL_ROLES = ("channel", "quantity", "statistic", "unit", "scaler", "multiplier", "quality", "estimated")
_ROLE_OF_WORD = {name: role for role in ("unit", "scaler", "quality") for name in READING_ROLES[role]}
"""These may also be of one voltage only, as "Quality L2" and "voltage_unit" are."""
_NAMES = ("name", "code", "key", "tag")
"""Beside a nested "value", these say what it is."""


@dataclass(frozen=True, slots=True)
class LabelColumn:
    position: int
    role: str
    is_outer: bool = False
    """It lies outside the object that holds the voltage, where a "type" may be that of the message."""


def label_columns(
    header: Sequence[str], found: Sequence[Candidate], voltage: VoltageColumn, form: ReadingFormat
) -> tuple[LabelColumn, ...]:
    """Those that speak of this voltage."""
    near = segments(header[voltage.position])[:-1]
    found = [one for one in found if one.role in LABEL_ROLES and _may_describe(one, near, form)]
    labels = [
        LabelColumn(one.position, role, one.around != near)
        for role in LABEL_ROLES
        for one in best(found, role, near)
        if role != "quantity" or one.around == near or not voltage.meaning.voltage or one.rank < 0
    ]
    if not voltage.meter_id:
        own = list(_own_labels(header, voltage, near, form))
        labels = [
            one for one in labels if one.role == "quality" or all(one.role != o.role for o in own)
        ] + own
    if (
        near
        and not voltage.meaning.voltage
        and not any(one.role in ("channel", "quantity") for one in labels)
    ):
        beside = {segments(name): at for at, name in enumerate(map(str.lower, renamed(header, form.columns)))}
        names = (beside.get((*map(str.lower, near), name)) for name in _NAMES)
        labels += [LabelColumn(at, "quantity") for at in names if at is not None][:1]
    return tuple(labels)


def _may_describe(label: Candidate, near: tuple[str, ...], form: ReadingFormat) -> bool:
    """Neither `current.unit` nor `L2.unit` is the unit of `L1.value`."""
    names = label.around[shared_depth(label.around, near) :]
    apart = (meaning_of(name, form) for name in names if not name.startswith("["))
    return label.rank < 0 or not any(m.other_quantity or m.voltage or m.terminal is not None for m in apart)


def _own_labels(
    header: Sequence[str], voltage: VoltageColumn, near: tuple[str, ...], form: ReadingFormat
) -> Iterator[LabelColumn]:
    for position, name in enumerate(renamed(header, form.columns)):
        parts = segments(name)
        words = split_words(" ".join(parts[shared_depth(parts[:-1], near) :]))
        role = next((_ROLE_OF_WORD[key_of(word)] for word in words if key_of(word) in _ROLE_OF_WORD), None)
        if role and not any(part.startswith("[") for part in parts):
            subject = meaning_of(" ".join(word for word in words if word not in _ROLE_OF_WORD), form)
            if subject.terminal == voltage.meaning.terminal is not None or (
                subject.voltage and subject.terminal is None
            ):
                yield LabelColumn(position, role)
