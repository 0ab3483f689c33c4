"""Recognises North American records, whose `transformer` is the one on the pole outside the house."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from topowatch.files.form import ReadingFormat
from topowatch.files.record_table import RecordTable
from topowatch.files.spelling import BLANKS, read_phase_count

NOTE = "The transformers have so few meters each that they are read as service transformers"
FEWEST_TRANSFORMERS = 20
"""With fewer, small ones may be a sample or a hamlet."""
METERS_EACH, METERS_EACH_ON_A_FEEDER = 4, 8
"""On average. Below the first, no transformer has meters enough to be watched alone."""
TRANSFORMERS_A_FEEDER = 5
"""A low-voltage feeder has one transformer; a medium-voltage feeder has many."""


def are_service_transformers(places: Mapping[tuple[str, str], int]) -> bool:
    """From the number of meters with each transformer and feeder."""
    transformers = len({transformer for transformer, _ in places})
    on_feeders = {place for place in places if place[1]}
    feeders = len({feeder for _, feeder in on_feeders})
    # Feeders that are numbered from 1 at each transformer also have many, but then each has several.
    nested = TRANSFORMERS_A_FEEDER * max(feeders, 1) <= len(on_feeders) < 1.2 * transformers
    most = METERS_EACH_ON_A_FEEDER if nested else METERS_EACH
    return transformers >= FEWEST_TRANSFORMERS and sum(places.values()) < most * transformers


def with_true_roles(table: RecordTable, form: ReadingFormat) -> RecordTable:
    """If the transformers are service transformers, a substation column takes their place.

    The roles change, not the rows, so that an export corrects the right column.
    """
    position = dict(table.position)
    if "transformer" not in position or "transformer" in form.columns.values():
        return table
    names, phase_counts = (
        table.series(role).unique() for role in ("service_transformer", "transformer_phases")
    )
    if any(names) or 3 in map(read_phase_count, phase_counts):
        return table
    is_last = table.series("meter_id").hash().is_last_distinct()
    meters = (
        pl.DataFrame({role: table.series(role) for role in ("transformer", "feeder")}).lazy().filter(is_last)
    )
    counts = meters.group_by("transformer", "feeder").len().collect().iter_rows()
    places = {(name, feeder): count for name, feeder, count in counts if name.lower() not in BLANKS}
    if not are_service_transformers(places):
        return table
    position["service_transformer"] = position.pop("transformer")
    if position.get("substation", position["service_transformer"]) != position["service_transformer"]:
        position["transformer"] = position["substation"]
    advice = f"; --columns {table.header_of('transformer')}=transformer keeps them as they are"
    return replace(table, position=position, notes=(NOTE + advice,))
