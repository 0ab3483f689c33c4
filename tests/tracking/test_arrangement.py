"""What follows from switch states, on a section that has been transferred from one feeder to another."""

from topowatch_core import AreaRecords, MeterRecord, SwitchRecord
from topowatch_core.network.arrangement import Arrangement
from topowatch_core.network.layout import Layout

METERS = [("north", "T1"), ("section", "T1"), ("south", "T2")]
SWITCHES = [("T1", "north"), ("T2", "south"), ("north", "section"), ("section", "south")]
RECORDS = AreaRecords(
    "area",
    tuple(MeterRecord(feeder, transformer, feeder) for feeder, transformer in METERS),
    tuple(SwitchRecord(f"{one}-{other}", one, other) for one, other in SWITCHES),
)
TRANSFERRED = Arrangement(Layout(RECORDS), [True, True, False, True], [0, 0, 500, 500], {})


def test_the_section_joins_a_circuit_and_its_supply_but_stays_a_cable_of_its_own():
    assert TRANSFERRED.supply["section"] == "T2"
    assert TRANSFERRED.circuit("section") == TRANSFERRED.circuit("south") != TRANSFERRED.circuit("north")
    assert TRANSFERRED.cable("section") != TRANSFERRED.cable("south")


def test_only_the_feeder_that_it_left_has_been_parted_from_it():
    circuit = TRANSFERRED.circuit("section")
    assert TRANSFERRED.section_beside("north", circuit) == "section"
    assert TRANSFERRED.section_beside("north", circuit, since=501) == ""
    assert TRANSFERRED.section_beside("south", circuit) == ""
