"""Recognises North American records, whose `transformer` is the one on the pole outside the house."""

from collections.abc import Collection, Mapping

from topowatch.errors import BadInput
from topowatch.files.record_rows import Row

FEWEST_TRANSFORMERS = 20
"""With fewer, small ones may be a sample or a hamlet."""
METERS_EACH, METERS_EACH_ON_A_FEEDER = 4, 8
"""On average. Below the first, no transformer has meters enough to be watched alone."""
TRANSFORMERS_A_FEEDER = 5
"""A low-voltage feeder has one transformer; a medium-voltage feeder has many."""


def are_service_transformers(places: Collection[tuple[str, str]]) -> bool:
    """From each meter's transformer and feeder."""
    transformers = len({transformer for transformer, _ in places})
    on_feeders = {place for place in places if place[1]}
    feeders = len({feeder for _, feeder in on_feeders})
    # Feeders that are numbered from 1 at each transformer also have many, but then each has several.
    nested = TRANSFORMERS_A_FEEDER * max(feeders, 1) <= len(on_feeders) < 1.2 * transformers
    most = METERS_EACH_ON_A_FEEDER if nested else METERS_EACH
    return transformers >= FEWEST_TRANSFORMERS and len(places) < most * transformers


def demote_transformers(meters: Mapping[str, Row], notes: list[str]) -> None:
    """If the transformers are service transformers, a substation column takes their place."""
    rows = [row.values for row in meters.values() if "transformer" in row.values]
    if any("service_transformer" in values or values.get("transformer_phases") == 3 for values in rows):
        return
    if are_service_transformers([(values["transformer"], values.get("feeder", "")) for values in rows]):
        for values in rows:
            values["service_transformer"] = values.pop("transformer")
            if values.get("substation", values["service_transformer"]) != values["service_transformer"]:
                values["transformer"] = values["substation"]
        notes.append(
            "The transformers have so few meters each that they are read as service transformers; "
            "--columns HEADER=transformer keeps a column as it is"
        )


def areas_from_feeders(meters: Mapping[str, Row]) -> None:
    """Behind service transformers, a medium-voltage feeder is the least that can be watched."""
    rows = [
        row
        for row in meters.values()
        if "service_transformer" in row.values and row.values.keys().isdisjoint(("area", "transformer"))
    ]
    feeders = {
        row.values["service_transformer"]: row.values["feeder"] for row in rows if "feeder" in row.values
    }
    if rows and not feeders and len(rows) > len(meters) / 2:
        count = len({row.values["service_transformer"] for row in rows})
        raise BadInput(
            f"{rows[0].place}: {len(rows):,} meters on {count:,} transformers: "
            "these are service transformers, too small to be watched one by one; "
            "add a column with each meter's feeder or substation"
        )
    for row in rows:
        if feeder := row.values.get("feeder") or feeders.get(row.values["service_transformer"]):
            row.values["area"] = feeder
