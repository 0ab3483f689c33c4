"""The arithmetic of benchmarks/papers, and its hold on the docs page."""

import numpy as np
import pytest

from benchmarks.papers.case import accuracy, purity
from benchmarks.papers.page import Table, with_block


def test_accuracy_names_each_group_once_and_purity_need_not():
    true, found = np.array(list("AAAABBC")), np.array(["x", "x", "y", "y", "z", "z", ""])
    assert (accuracy(true, found), purity(true, found)) == pytest.approx((400 / 7, 600 / 7))


def test_a_table_of_means_replaces_only_its_own_block_of_the_page():
    table = Table("one", ("Network",))
    table.add(("SN",), "ours", 90)
    table.add(("SN",), "ours", 95)
    other = "<!-- two -->\nkept\n<!-- end -->"
    assert with_block(f"<!-- one -->\nold\n<!-- end -->\n{other}", "one", table.markdown()) == (
        f"<!-- one -->\n| Network | ours |\n| --- | --: |\n| SN | 92.5 |\n<!-- end -->\n{other}"
    )
    assert with_block("<!-- one -->\n<!-- end -->", "one", "new") == "<!-- one -->\nnew\n<!-- end -->"
    with pytest.raises(ValueError, match="0 places"):
        with_block(other, "one", "")
