"""The usual names of columns, and finding them in a header."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from topowatch.files.paths import ends_with

Roles = Mapping[str, Sequence[str]]
"""Role -> its usual headers, the most telling first."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


METER_ID = _names(
    "meter_id meter meter_no meter_number meter_nr meter_serial meter_serial_number meter_name device_id "
    "device device_no device_number device_name serial_number serial_no serial msn zählernummer zähler "
    "meter_mrid device_mrid device_serial device_serial_number end_device_id end_device_mrid id mrid"
)
READING_ROLES: Roles = {
    "timestamp": _names(
        "timestamp date_time reading_time read_time reading_timestamp reading_date_time read_date_time "
        "measurement_time measured_at read_at event_time interval_start start_time interval_end end_time "
        "time ts epoch unix_time zeitstempel zeitpunkt zeit uhrzeit timestamps times dttm"
    ),
    "date": _names(
        "date reading_date read_date interval_date measurement_date settlement_date trading_date "
        "delivery_date usage_date datum day dt"
    ),
    "period": _names(
        "period period_no period_number period_id settlement_period trading_period trading_interval "
        "settlement_interval interval_no interval_number interval_index hhmm time_of_day slot half_hour "
        "quarter_hour hh hour_ending hour interval"
    ),
    "minute": _names("minute"),
    "length": _names(
        "interval_length interval_minutes interval_min interval_seconds interval_duration period_length "
        "capture_period duration"
    ),
    "meter_id": METER_ID,
    "channel": _names(
        "channel channel_id channel_name terminal obis obis_code logical_name register phase phases "
        "phase_code kanal"
    ),
    "quantity": _names(
        "quantity measurement_type reading_type reading_type_code reading_type_mrid reading_type_id "
        "reading_type_name measurement measurand parameter variable metric type"
    ),
    "statistic": _names("statistic aggregation aggregate stat"),
    "unit": _names("unit units uom unit_of_measure unit_code einheit"),
    "scaler": _names(
        "scaler scalar exponent power_of_ten_multiplier power_of_ten unit_multiplier scaler_unit"
    ),
    "multiplier": _names("scale scale_factor scaling_factor scaling multiplier factor"),
    "voltage": _names("value values reading readings reading_value measured_value val wert messwert"),
    "quality": _names(
        "quality quality_flag quality_code quality_method reading_quality reading_quality_type "
        "reading_qualities data_quality status flag flags validation"
    ),
    "estimated": _names("estimated is_estimated estimate estimated_flag substituted"),
}
_DECORATION = re.compile(r"\(.*?\)|\[.*?\]|[\W_](?:utc|gmt|local|ms)\s*$|^(?:utc|gmt|local)[\W_]")


@lru_cache(maxsize=4096)
def key_of(header: str) -> str:
    """ "Time (UTC)", "time_utc" and "TIME" are the same header."""
    return re.sub(r"[\W_]", "", _DECORATION.sub("", header[:200].casefold()))


def renamed(header: Sequence[str], named: Mapping[str, str]) -> Sequence[str]:
    """The header with the user's own names, header -> role, replaced by the usual ones."""
    if not named:
        return header
    usual = {"ignore": "", **{terminal: f"voltage {terminal}" for terminal in ("L1", "L2", "L3")}}
    chosen = {
        at: usual.get(role, role) for name, role in named.items() for at in positions_named(header, name)
    }
    taken = {key_of(name) for name in chosen.values()}
    return [chosen.get(at, "" if key_of(name) in taken else name) for at, name in enumerate(header)]


def find_roles(header: Sequence[str], roles: Roles, named: Mapping[str, str]) -> dict[str, list[int]]:
    """Role -> the positions of its best header; more than one if that header stands twice."""
    by_key: dict[str, list[int]] = {}
    for position, name in enumerate(renamed(header, named)):
        by_key.setdefault(key_of(name), []).append(position)
    best = {
        role: next((by_key[key] for key in map(key_of, names) if key in by_key), [])
        for role, names in roles.items()
    }
    return {role: positions for role, positions in best.items() if positions}


def positions_named(header: Sequence[str], name: str) -> list[int]:
    """A dotted path may be named by its last parts."""
    exact = [at for at, cell in enumerate(header) if cell.strip().casefold() == name.strip().casefold()]
    return exact or [at for at, cell in enumerate(header) if name.strip() and ends_with(cell, name)]


def missing_column(role: str, header: Sequence[str]) -> str:
    present = ", ".join(repr(name[:40]) for name in header[:12]) + (", ..." if len(header) > 12 else "")
    return f"no {role} column among {present}; add one, or name it with --columns HEADER={role}"


def doubled_column(role: str, header: Sequence[str], positions: Sequence[int]) -> str:
    both = " and ".join(f"{position + 1} ({header[position]!r})" for position in positions[:2])
    return f"columns {both} both give {role}; remove one, or give --columns HEADER=ignore"
