"""What a voltage column's header and a row's labels together say of a cell."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.cells import as_text, distinct
from topowatch.files.codes import Meaning
from topowatch.files.form import ReadingFormat
from topowatch.files.label_columns import LabelColumn
from topowatch.files.labels import YES, factor_of, is_estimated, meaning_of, meaning_of_phase, meaning_of_unit
from topowatch.files.layout import Layout
from topowatch.files.skips import Skip

USE = np.dtype([("terminal", np.int8), ("skip", np.uint8), ("snapshot", bool), ("scale", float)], align=True)


def cell_uses(columns: Sequence[pl.Series], layout: Layout, form: ReadingFormat) -> tuple[NDArray, NDArray]:
    """[voltage columns, combinations of labels] of USE, and each row's combination."""
    kinds = [(column.meaning, labels) for column, labels in zip(layout.voltages, layout.labels, strict=True)]
    positions = sorted({label.position for labels in set(layout.labels) for label in labels})
    combinations, index = _combinations(columns, positions)
    by_kind = {
        (meaning, labels): [
            _use(meaning, [(label, texts[label.position]) for label in labels], layout, form)
            for texts in combinations
        ]
        for meaning, labels in set(kinds)
    }
    return np.array([by_kind[kind] for kind in kinds], USE), index


def _combinations(
    columns: Sequence[pl.Series], positions: Sequence[int]
) -> tuple[list[dict[int, str]], NDArray]:
    combinations: list[dict[int, str]] = [{}]
    index = np.zeros(len(columns[0]), np.intp)
    for position in positions:
        values, own = distinct(as_text(columns[position]))
        texts, pairs = values.to_list(), np.arange(len(values))
        if len(combinations) == 1:
            index = own
        elif len(texts) == 1:
            pairs = np.arange(len(combinations))
        else:
            pairs, index = np.unique(index * len(texts) + own, return_inverse=True)
        combinations = [
            combinations[pair // len(texts)] | {position: texts[pair % len(texts)]} for pair in pairs.tolist()
        ]
    return combinations, index


def _use(
    header: Meaning, labels: Sequence[tuple[LabelColumn, str]], layout: Layout, form: ReadingFormat
) -> tuple:
    meanings, marks, factors, unknown = [header], [], [], []
    has_channel = any(column.role == "channel" for column, _ in labels)
    for column, text in labels:
        name = layout.header[column.position]
        if column.role in ("estimated", "quality"):
            is_yes = column.role == "estimated" and text.strip().casefold() in YES
            marks.append(is_yes or is_estimated(text, form))
        elif column.role in ("scaler", "multiplier"):
            factors.append(factor_of(text, column.role == "multiplier"))
        elif column.role == "unit" or (column.role == "quantity" and text == "A" and has_channel):
            meanings.append(meaning_of_unit(text, form, name))
        elif column.role != "channel" or header.terminal is None:
            meanings.append((meaning_of_phase if "phase" in name.lower() else meaning_of)(text, form))
            # Beside a column headed "voltage", a "type" may as well be the type of customer.
            if not meanings[-1].known and (column.role == "channel" or not header.voltage):
                unknown.append(column)
    terminals = [meaning.terminal for meaning in meanings if meaning.terminal is not None]
    statistics = {meaning.statistic for meaning in meanings}
    is_voltage = any(m.voltage for m in meanings) or all(one.is_outer for one in unknown)
    reasons = {
        Skip.OTHER_QUANTITY: any(meaning.other_quantity for meaning in meanings),
        Skip.MINIMUM_OR_MAXIMUM: "extreme" in statistics,
        Skip.ESTIMATED: any(marks),
        Skip.UNKNOWN_CHANNEL: unknown and not (terminals and is_voltage),
        Skip.BAD_VALUE: any(map(math.isnan, factors)),
    }
    skip = max((reason for reason, applies in reasons.items() if applies), default=Skip.NONE)
    of_unit = next((meaning.scale for meaning in meanings if meaning.scale != 1), 1.0)
    factor = next((factor for factor in factors if factor != 1), 1.0)
    return [*terminals, layout.terminal][0], skip, "snapshot" in statistics, of_unit * factor * form.scale
