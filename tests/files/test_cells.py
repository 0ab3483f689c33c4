import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from topowatch.files.cells import FIRST_ROWS, distinct


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text("ab0", max_size=6), max_size=300), st.sampled_from([0, FIRST_ROWS]))
def test_distinct_values_come_in_order_and_give_the_column_back(texts, alike_at_first):
    texts = ["a"] * alike_at_first + texts
    values, index = distinct(pl.Series(texts, dtype=pl.String))
    assert values.to_list() == list(dict.fromkeys(texts))
    assert values.gather(index).to_list() == texts
