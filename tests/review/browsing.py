"""What the tests in headless Chromium share."""

from playwright.sync_api import expect

from tests.review.examples import (
    RECORDS,
    change,
    fault,
    mismatch,
    snapshot,
    voltages,
)

expect.set_options(timeout=30_000)

SWITCH = change("S3", "open", "closed", day=6)
PHASE, SECOND = change(group="lateral"), change("m2", "B", "C", group="lateral")
WRONG, STUCK = mismatch("m5", "A", "C"), fault()
ALERTS = (SWITCH, PHASE, SECOND, WRONG, STUCK)
AREA = snapshot(RECORDS, m1="B", m2="C", m5="C", S3="closed").with_voltages(voltages())


def arrive(page, heading):
    expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
    page.wait_for_load_state()
