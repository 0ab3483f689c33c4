"""Stamps as meters write them: 260131141500W at a P1 port, and the twelve bytes of DLMS."""

from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SHORT = r"^([0-6]\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d)$"
"""yymmddHHMMSS. As epoch milliseconds these would fall before 1992."""
_COMPACT_YEAR = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[0-2]\d[0-5]\d$"
_LETTER = r"^(.{8,}\d) ?([WSws])$"
_DLMS = r"^(?i)(?:0x)?0[78][\da-f]{22}$"
_NO_DEVIATION = -0x8000


def in_usual_form(text: pl.Series) -> tuple[pl.Series, NDArray[np.int8]]:
    """The stamps with four digits of the year, and which said 1: winter time, or 2: summer time."""
    season = np.zeros(len(text), np.int8)
    if not text.str.contains(rf"^\d{{12}}$|\d ?[WSws]$|{_DLMS}").any():
        return text, season
    letter = text.str.extract(_LETTER, 2).str.to_uppercase()
    season[:] = letter.replace_strict({"W": 1, "S": 2}, default=0).to_numpy()
    text = text.str.replace(_LETTER, "$1")
    has_century = text.str.contains(_COMPACT_YEAR) & letter.is_null()
    text = text.zip_with(has_century, text.str.replace(_SHORT, "20$1"))
    octets = text.filter(text.str.contains(_DLMS))
    return text.replace({one: _from_dlms(bytes.fromhex(one[-24:])) for one in octets}), season


def season_offsets(wall: NDArray[np.int64], season: NDArray[np.int8], zone: str) -> NDArray[np.int64]:
    """Seconds ahead of UTC. The letter decides, whatever the date."""
    years, index = np.unique(wall.astype("M8[s]").astype("M8[Y]").astype(int) + 1970, return_inverse=True)
    offsets = np.array([_offsets(zone, year) for year in years.clip(1970, 2200).tolist()], np.int64)
    return offsets[index, season - 1]


@lru_cache(maxsize=256)
def _offsets(zone: str, year: int) -> tuple[int, int]:
    moments = (datetime(year, month, 15, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    winter, summer = sorted(int((moment.utcoffset() or timedelta()).total_seconds()) for moment in moments)
    return winter, summer if summer > winter else winter + 3600


def _from_dlms(octets: bytes) -> str:
    """The deviation is the minutes from local time to UTC: -60 in a Central European winter."""
    month, day, _, hour, minute, second = octets[2:8]
    text = f"{int.from_bytes(octets[:2])}-{month}-{day} {hour}:{minute:02}:{second % 255:02}"
    deviation = int.from_bytes(octets[9:11], signed=True)
    if deviation == _NO_DEVIATION:
        return text
    return f"{text}{'-' if deviation > 0 else '+'}{abs(deviation) // 60:02}:{abs(deviation) % 60:02}"
