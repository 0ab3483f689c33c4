import pytest

from tests.review.client import fetch
from tests.review.examples import GEOGRAPHY, START, change, rows, snapshot, statuses, store_with
from topowatch.files.safe_csv import csv_bytes

SHEET = (
    "Meter ID;Switch ID;Recorded phase;Phase;State;Date;Crew;Note\r\n"
    "m1;;A;L2;;20.01.2026;Zoë;Säule\r\nm2;;B;;;;;\r\n;S3;;;Closed;;;\r\n"
)


def upload(url, content):
    return fetch(f"{url}/api/confirmations.csv?name=Desk", content, headers={"Content-Type": "text/csv"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sheet_as_a_spreadsheet_saves_it_confirms_its_filled_cells_once(serve, encoding):
    store = store_with(change())
    url = serve(store)
    first, again = (upload(url, SHEET.encode(encoding)).json() for _ in range(2))
    assert [(d["record"]["subject"], d["value"], d["name"], d["note"], d["seen_at"]) for d in first] == [
        ("m1", "B", "Zoë", "Säule", START + 19 * 86_400),
        ("S3", "closed", "Desk", "", None),
    ]
    assert again == first
    assert statuses(store, change()) == ["confirmed"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("m2,D,,", "line 3: 'D' is not a phase"),
        (",A,,", "line 3: has a phase, but no meter_id"),
        ("m99,A,,", "no meter m99"),
        ("m4,A,,", "at m4: one of ABC"),
        ("m2,,F9,", "no feeder F9"),
        ("m1,C,,", "m1 is given two values"),
        ("m2,A,,soon", "line 3: 'soon'"),
        ("m2,A,,2090-01-01", "cannot have been on 2090-01-01"),
        ("m2,A,,\n" * 5_000, "split it"),
        ("m2,A,,\n" * 200_000, "several parts"),
    ],
    ids=lambda text: text[:20],
)
def test_a_sheet_with_a_slip_is_refused_whole_and_names_it(serve, lines, words):
    store = store_with()
    answer = upload(serve(store), f"meter_id,phase,feeder,seen_at\nm1,B,,\n{lines}\n".encode())
    assert words in answer.json()["error"]
    assert store.corrections() == []


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\x00\x01\xff",
        SHEET.encode("cp1252"),
        b"meter_id,street\nm1,Mill Lane\n",
        b"meter_id,phase\nm1,\n",
    ],
)
def test_a_file_that_is_no_filled_sheet_is_refused_without_a_path_of_the_server(serve, content):
    answer = upload(serve(store_with()), content)
    assert answer.status == 400
    assert answer.json()["error"].startswith("The sheet")


def test_the_plan_is_on_the_map_and_its_filled_in_sheet_gives_the_accuracy(serve):
    store = store_with(change("S3", "open", "closed"), area=snapshot(S3="closed"))
    store.set_geography({"north": GEOGRAPHY})
    url = serve(store)
    assert fetch(f"{url}/visits").text.count('href="#map-visit"') == 7 + 1  # and the legend
    plan = rows(fetch(f"{url}/api/export/visits.csv").text.encode())
    for row in plan:
        row |= {
            "phase": "C" if row["meter_id"] == "m1" else row["expected_phase"],
            "state": row["expected_state"],
        }
    assert upload(url, csv_bytes(list(plan[0]), [list(row.values()) for row in plan])).status == 200
    page = fetch(f"{url}/visits").text
    assert "6 of the 6 meters" in page
    assert "<dt>Phase right</dt><dd>5 of 6, 83% (36% to 100%)</dd>" in page
    assert "Drawn at random" not in page
