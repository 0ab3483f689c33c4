import csv
import io

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files.reading import epoch, write
from topowatch.errors import BadInput
from topowatch.files.cells import clean_ids
from topowatch.files.corrections import corrected_meters, corrected_switches
from topowatch.files.form import ReadingFormat
from topowatch.files.outputs import whole_file
from topowatch.files.records import load_records
from topowatch.files.safe_csv import csv_bytes
from topowatch.files.spelling import PHASE_SPELLINGS, read_phase
from topowatch.gis.records import read_records
from topowatch_core import AreaRecords, MeterRecord, SwitchRecord

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)
METERS = "meter_id,area,transformer,feeder,phase\n007,north,T1,F1,A\nNA,north,T2,NA,BCA\nX,north,T2,,\n"
SWITCHES = "switch_id,from,to,state\nS1,T1,F1,closed\nS2,F1,NA,open\nS3,T2,NA,\n"
NORTH = AreaRecords(
    "north",
    (MeterRecord("007", "T1", "F1", "A"), MeterRecord("NA", "T2", "NA", "BCA"), MeterRecord("X", "T2")),
    (
        SwitchRecord("S1", "T1", "F1", "closed"),
        SwitchRecord("S2", "F1", "NA", "open"),
        SwitchRecord("S3", "T2", "NA"),
    ),
)


@pytest.fixture
def load(tmp_path):
    def load(meters, switches=None, **form):
        switch_file = switches and write(tmp_path, switches, "switches.csv")
        return load_records(write(tmp_path, meters, "meters.csv"), switch_file, form=ReadingFormat(**form))

    return load


def problems_of(load, *tables):
    with pytest.raises(BadInput) as error:
        load(*tables)
    return error.value.problems


@pytest.mark.parametrize(
    "meters",
    [
        METERS,
        "\ufeffGIS export\r\n\r\n" + METERS.replace(",", ";").replace("\n", "\r\n") + ";;;;\r\n",
        METERS.replace("meter_id,area,transformer,feeder,phase", "Meter No,AREA,Trafo,Circuit ID,Phasing"),
        METERS.replace(",A\n", ",L1\n").replace("BCA", "L2-L3-L1"),
        METERS.replace(",A\n", ",1\n").replace("BCA", "231"),
        METERS.replace(",A\n", ",r\n").replace("BCA", "S/T/R"),
        METERS.replace(",A\n", ",R\n").replace("BCA", "YBR"),
        METERS.replace(",A\n", ",AN\n").replace("T2,,", "T2,NULL,unknown"),
        METERS.replace("T2,,", "T2,<Null>,<Null>"),
        METERS.replace("phase", "PHASEDESIGNATION").replace(",A\n", ",4\n"),
        METERS.replace(",A\n", ",129\n").replace("T2,,", "T2,,s12N"),
        METERS.replace(",A\n", ",PhaseCode.AN\n"),
        METERS.replace("X,north", "X,NORTH"),
        METERS + "007,north,T1,F1,L1\nNA,,,,\n",
    ],
)
def test_meters_in_any_usual_form_give_the_same_records(load, meters):
    assert load(meters, SWITCHES) == {"north": NORTH}


@pytest.mark.parametrize(
    ("header", "closed", "opened"),
    [("State", "CLOSED", "Open"), ("status", "1", "0"), ("is_open", "0", "1"), ("Normal state", "NC", "NO")],
)
def test_states_in_any_usual_spelling_give_the_same_records(load, header, closed, opened):
    switches = SWITCHES.replace("open", opened).replace("closed", closed).replace("state", header)
    assert load(METERS, switches) == {"north": NORTH}


def test_one_workbook_may_hold_both_tables(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "gis.xlsx") as book:
        for table in (SWITCHES, METERS):
            sheet = book.add_worksheet()
            for row, line in enumerate(["Network records", *table.splitlines()]):
                sheet.write_row(row, 0, line.split(","))
    assert load_records(tmp_path / "gis.xlsx", tmp_path / "gis.xlsx") == {"north": NORTH}


def test_optional_columns_reach_the_records(load):
    meters = (
        "Gerät;area;phase;Field verified;Service point;service_transformer;r0;power\nM;a;B;yes;P1;X9;0,25;\n"
    )
    switches = "switch_id,from,to,state,confirmed_at\nS,T,F,open,2026-01-31T10:00Z\n"
    meter = MeterRecord("M", "", "", "B", True, "X9", "P1", {"r0": 0.25})
    switch = SwitchRecord("S", "T", "F", "open", epoch("2026-01-31T10:00Z"))
    assert load(meters, switches, columns={"Gerät": "meter_id"}) == {
        "a": AreaRecords("a", (meter,), (switch,))
    }


def test_a_transformers_number_of_phases_is_read_in_any_usual_spelling(load):
    header, counts = "meter_id,transformer,transformer_phases\n", ["1", "3.0", "Two-phase", "ABC", "", "NULL"]
    meters = load(header + "".join(f"M{n},T,{count}\n" for n, count in enumerate(counts)))["T"].meters
    assert [meter.transformer_phases for meter in meters] == [1, 3, 2, 3, None, None]
    assert "write 1, 2 or 3" in problems_of(load, header + "M,T,4\n")[0]


def test_a_column_that_counts_a_meters_phases_is_not_taken_to_name_them(load):
    meters = "meter_id,area,phases\n" + "".join(f"M{meter},a,{1 + meter % 2 * 2}\n" for meter in range(30))
    assert {meter.phase for meter in load(meters)["a"].meters} == {""}
    assert {meter.phase for meter in load(meters + "N,a,2\n")["a"].meters} == {"A", "B", "C"}


def phases_of(load, header, *cells, **form):
    table = f"meter_id,area,{header}\n" + "".join(f"M{n},a,{cell}\n" for n, cell in enumerate(cells))
    return [meter.phase for meter in load(table, **form)["a"].meters]


def test_phase_bits_are_read_only_under_their_own_header(load):
    assert phases_of(load, "PHASEDESIGNATION", 4, 2, 1, 7, 0) == ["A", "B", "C", "ABC", ""]
    assert phases_of(load, "phase", 1, 2) == ["A", "B"]
    assert phases_of(load, "phase_designation", 1, 2, 3) == ["A", "B", "C"]
    assert phases_of(load, "phase", "Rot", 1, "B", phases={"rot": "A", "1": "C"}) == ["A", "C", "B"]


def test_names_in_another_case_or_unicode_form_or_without_zeros_are_the_commonest_spelling(load):
    meters = "meter_id,transformer,feeder\na,007,Süd\nb,007,Süd\nc,7,SU\u0308D\n"
    area = load(meters, "switch_id,from,to\ns,07,süd\n")["007"]
    assert {(meter.transformer, meter.feeder) for meter in area.meters} == {("007", "Süd")}
    assert area.switches == (SwitchRecord("s", "007", "Süd"),)
    for switches in ("s,Süd,süd\n", "s,007,Süd\nt,007,süd\n"):
        assert (
            "'Süd' and 'süd' differ only in case" in problems_of(load, meters, "id,from,to\n" + switches)[0]
        )
    apart = load("meter_id,area,transformer\n1,a,t1\n01,b,T1\n")
    assert [area.meters for area in apart.values()] == [(MeterRecord("1", "t1"),), (MeterRecord("01", "T1"),)]


def test_ids_that_a_spreadsheet_has_rounded_get_one_message(load):
    (problem,) = problems_of(load, "meter_id,area,phase\n1.2E+12,a,A\n1.2E+12,a,B\n1.3E+12,a,B\n")
    assert "a spreadsheet has rounded ids" in problem


def test_of_several_dated_rows_the_latest_holds(load):
    meters = "meter_id,area,phase,valid_from\nM,a,C,2026-02-01T00:00Z\nM,a,A,\nM,a,B,2026-01-01T00:00Z\n"
    assert load(meters)["a"].meters == (MeterRecord("M", phase="C", valid_from=epoch("2026-02-01T00:00Z")),)


def test_columns_that_are_not_used_are_told(tmp_path):
    notes = read_records(write(tmp_path, "meter_id,area,Fase,tariff\nM,a,B,7\n", "meters.csv")).notes
    assert notes == [f"{tmp_path / 'meters.csv'}: columns not used: Fase, tariff"]


def test_service_transformers_under_the_header_transformer_are_read_as_what_they_are(load, tmp_path):
    def table(header):
        return f"meter_id,transformer,{header}\n" + "".join(f"M{n:02},X{n // 2},J1\n" for n in range(60))

    assert load(table("feeder"))["J1"].meters[3] == MeterRecord("M03", "", "J1", service_transformer="X1")
    assert load(table("substation"))["J1"].meters[3] == MeterRecord("M03", "J1", service_transformer="X1")
    assert "these are service transformers" in problems_of(load, table("remark"))[0]
    assert len(load(table("remark"), columns={"transformer": "transformer"})) == 30
    exported = corrected_meters(write(tmp_path, table("feeder")), {"M00": {"service_transformer": "X7"}})
    assert exported.decode() == table("feeder").replace("M00,X0", "M00,X7")


def areas_of(records):
    return {name: "".join(meter.meter_id for meter in area.meters) for name, area in records.items()}


@pytest.mark.parametrize("switches", ["s,T1,F1\nt,T2,F2\nu,F1,bar\nv,bar,F2\n", "u,F1,F2\n"])
def test_without_an_area_column_the_transformers_that_switches_join_are_one_area(load, switches):
    meters = "meter_id,transformer,feeder\na,T1,F1\nb,T2,F2\nc,T3,F3\nd,T1,F1\nw,T3,F1\n"
    assert areas_of(load(meters)) == {"T1": "ad", "T2": "b", "T3": "cw"}
    assert areas_of(load(meters, "switch_id,from,to\n" + switches)) == {"T1": "abd", "T3": "cw"}


def test_a_blank_area_is_that_of_the_transformers_other_meters(load):
    assert areas_of(load("meter_id,area,transformer\na,north,T1\nb,,T1\nc,south,\n")) == {
        "north": "ab",
        "south": "c",
    }


def test_names_may_repeat_between_areas_if_the_switches_have_an_area(load):
    meters = "meter_id,area,transformer\na,north,T1\nb,south,T1\n"
    records = load(meters, "switch_id,from,to,area\ns,T1,F1,north\nt,T1,F1,south\n")
    assert [switch.switch_id for area in records.values() for switch in area.switches] == ["s", "t"]
    assert "north, south" in problems_of(load, meters, "switch_id,from,to\ns,T1,F1\n")[0]


def test_feeder_numbers_that_repeat_at_each_transformer_are_not_taken_for_one_feeder(load):
    meters = "meter_id,area,transformer,feeder\n" + "".join(f"M{n},a,T{n % 2},{n % 3}\n" for n in range(30))
    assert "give each feeder its own name" in problems_of(load, meters)[0]
    assert list(load(meters, columns={"area": "ignore"})) == ["T0", "T1"]


def test_feeders_that_only_the_switches_name_are_not_unknown(load):
    assert len(load(METERS, SWITCHES + "S4,T1,spare,open\n")["north"].switches) == 4
    assert (
        len(load("meter_id,transformer\na,T1\n", "switch_id,from,to\ns,T1,F1\nt,F1,F2\n")["T1"].switches) == 2
    )


def test_every_problem_of_both_tables_is_listed_at_once_with_its_place(load):
    meters = METERS + "007,north,T1,F1,B\nY,north,T1,F1,Q\nZ,,,,\n,north,T1,,\nW,north,T1,F9,\n"
    switches = SWITCHES + "S4,F1,F7,open\nS5,F1,NA,ajar\nS1,T1,F1,open\nS6,F1,,\nS7,T1,F-9,\nS8,here,there,\n"
    problems = problems_of(load, meters, switches)
    expected = [
        "meters.csv, line 5: '007' has the phase 'B', but 'A' on line 2",
        "meters.csv, line 6: 'Q' is not a phase",
        "meters.csv, line 7: meter 'Z' has neither an area nor a transformer",
        "meters.csv, line 8: the meter_id is empty",
        "switches.csv, line 5: switch 'S4' ends at 'F7', an unknown node",
        "switches.csv, line 6: 'ajar' is not a state",
        "switches.csv, line 7: 'S1' has the state 'open', but 'closed' on line 2",
        "switches.csv, line 8: switch 'S6' needs two different ends",
        "write it 'F9' as the meters do",
        "line 10: switch 'S8' ends at 'here'",
        "line 10: switch 'S8' ends at 'there'",
    ]
    assert [words for words in expected if words not in "\n".join(problems)] == []
    assert len(problems) == len(expected)


def test_missing_columns_of_both_tables_are_listed_at_once(load):
    problems = problems_of(load, "meter_id,phase\na,A\n", "switch_id,from\ns,T1\n")
    assert "meters.csv, header: no transformer column" in problems[0]
    assert "switches.csv, header: no to column" in problems[1]


@quick
@given(
    st.permutations(range(3)),
    st.integers(1, 3),
    st.sampled_from(PHASE_SPELLINGS),
    st.sampled_from(["", ",", "-", " "]),
)
def test_any_phase_order_in_any_spelling_reads_back(order, count, spelling, joiner):
    written = joiner.join(spelling[phase] for phase in order[:count])
    assert read_phase(written.lower()) == "".join("ABC"[phase] for phase in order[:count])


def test_corrections_keep_the_files_columns_and_spellings_and_read_back(tmp_path):
    meters = write(tmp_path, "Zähler;Street;Trafo;Phase\n007;Elm, 1;T1;L1\n=1+1;Oak;T1;L2\n", "meters.csv")
    exported = corrected_meters(meters, {"=1+1": {"phase": "CAB", "phase_confirmed": "yes"}}).decode()
    assert (
        exported
        == 'Zähler,Street,Trafo,Phase,phase_confirmed\n007,"Elm, 1",T1,L1,\n\'=1+1,Oak,T1,L3L1L2,yes\n'
    )
    again = write(tmp_path, exported, "again.csv")
    assert load_records(again)["T1"].meters[1] == MeterRecord("=1+1", "T1", "", "CAB", True)
    assert corrected_meters(again, {}).decode() == exported
    switches = write(tmp_path, "id,from,to,is_open\nS,T1,F1,FALSE\n", "switches.csv")
    assert corrected_switches(switches, {"S": {"state": "open"}}).endswith(b"S,T1,F1,TRUE\n")


def test_only_cells_that_a_spreadsheet_would_run_are_escaped():
    written = csv_bytes(["id"], [["=1+1"], ["@x"], ["-1+1"], ["-1.5"], ["007"], ["a-b"], [-2]])
    assert written.decode().split() == ["id", "'=1+1", "'@x", "'-1+1", "-1.5", "007", "a-b", "-2"]


@quick
@given(st.text("=+-@'\",1a", min_size=1))
def test_any_id_is_written_as_text_and_reads_back(meter_id):
    cell = list(csv.reader(io.StringIO(csv_bytes(["id"], [[meter_id]]).decode())))[1][0]
    assert cell[0] not in "=@"
    assert clean_ids(pl.Series([cell])).to_list() == [meter_id]


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    path = write(tmp_path, "old")
    with pytest.raises(OSError, match="full"), whole_file(path) as draft:
        draft.write_text("half")
        raise OSError("disk full")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_names_are_settled_by_the_number_of_meters_and_not_of_their_different_rows(tmp_path):
    rows = [*(f"M{n},T1,F1" for n in range(5)), "M5,t1,F2", "M6,t1,F3"]
    areas = load_records(write(tmp_path, "\n".join(["meter_id,transformer,feeder", *rows]), "meters.csv"))
    assert {meter.transformer for meter in areas["T1"].meters} == {"T1"}
