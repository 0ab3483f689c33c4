"""Why a row or cell of the input did not become a reading."""

from enum import IntEnum


class Skip(IntEnum):
    """Where several apply, the highest is given."""

    NONE = 0
    MISSING_VALUE = 1
    BAD_VALUE = 2
    UNKNOWN_CHANNEL = 3
    REPEATED_HOUR = 4
    NONEXISTENT_HOUR = 5
    NO_TIMEZONE = 6
    AMBIGUOUS_DATE = 7
    BAD_TIMESTAMP = 8
    BAD_METER_ID = 9
    SNAPSHOT_BESIDE_AVERAGE = 10
    ESTIMATED = 11
    MINIMUM_OR_MAXIMUM = 12
    OTHER_QUANTITY = 13
    NO_INTERVAL = 14
    EXTRA_CELLS = 15

    @property
    def reason(self) -> str:
        return self.name.lower()


ADVICE = {
    Skip.BAD_VALUE: "the voltage or its scaler is not a number; correct it, or give --columns HEADER=voltage",
    Skip.UNKNOWN_CHANNEL: "the channel name is not known; map it with --channels NAME=L1 (L2, L3 or skip)",
    Skip.NO_TIMEZONE: "the stamp has no time zone; give one with --timezone, such as Europe/Berlin",
    Skip.AMBIGUOUS_DATE: "day and month cannot be told apart; give --date-order day-first or month-first",
    Skip.BAD_TIMESTAMP: "the stamp is not a date and time; write it like 2026-01-31T14:15:00+01:00, "
    "or give --date-format",
    Skip.NO_INTERVAL: "the values are numbered, and nothing says how far apart; give --interval-minutes",
    Skip.NONEXISTENT_HOUR: "the clocks skipped this hour; if they keep winter time, give --timezone "
    "as a fixed zone, such as Etc/GMT-1 for UTC+1",
    Skip.REPEATED_HOUR: "the clocks ran through this hour twice, and the order of the rows does not say "
    "which pass it is; export in time order or with offsets",
    Skip.BAD_METER_ID: "the meter id is empty or too long; correct it",
    Skip.EXTRA_CELLS: "the row has more cells than the header; quote the cells that hold a separator",
}
"""For the reasons that are faults of the file. The others are rows that are rightly left out."""
