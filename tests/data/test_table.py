import gzip
import io

import duckdb
import pandas as pd
import pytest

from thermogym.data.logs import table, times
from thermogym.data.logs.log import read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError

CLEAN = "time,fresh_temp,compressor,power\n" + "".join(
    f"2024-03-13 10:{minute:02}:00,{3.5 + minute / 4},{minute % 2},{1200.5 * (minute % 2)}\n" for minute in range(8)
)
EXPECTED = pd.read_csv(io.StringIO(CLEAN), parse_dates=["time"]).astype({"time": "M8[us]", "compressor": float})
HEADER, _, BODY = CLEAN.partition("\n")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
BY_POSITION = {"columns": {"time": 1, "fresh_temp": 2, "compressor": 3, "power": 4}}


def read(tmp_path, content, name="log.csv", **options):
    file = tmp_path / name
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_log(file, "fridge", ReadOptions(**options)).runs[0]


FORMS = {
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "bars and spaces": (CLEAN.replace(",", " | "), {}),
    "decimal commas": (GERMAN, {}),
    "no header": (BODY, BY_POSITION),
    "no header, decimal commas": (GERMAN.partition("\n")[2], BY_POSITION),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), {}),
    "byte-order mark, named": (CLEAN.encode("utf-8-sig"), {"encoding": "utf-8-sig"}),
    "utf-8 that could be windows text": (CLEAN.replace("fresh_temp", "é;µs €"), {"columns": {"fresh_temp": "é;µs €"}}),
    "utf-16": (CLEAN.encode("utf-16"), {}),
    "windows": (GERMAN.replace("_temp", " Temp (°C)").replace("\n", "\r\n").encode("cp1252"), {}),
    "korean": (
        CLEAN.replace("fresh_temp", "온도").encode("cp949"),
        {"encoding": "cp949", "columns": {"fresh_temp": "온도"}},
    ),
    "old mac": (CLEAN.replace("\n", "\r"), {}),
    "gzip": (gzip.compress(CLEAN.encode()), {}),
    "titles": ("Fridge, kitchen\nDate,2024-03-14,,\nSerial,12,7,\n\n" + CLEAN, {}),
    "skipped titles": ("1,2,3,4\n" + BODY, {"skip_rows": 1, **BY_POSITION}),
    "empty rows": (CLEAN.replace("\n", "\n\n,,,\n"), {}),
    "upper case": (CLEAN.upper(), {}),
    "comment, second header and total": (
        CLEAN.replace("\n2024-03-13 10:04", f"\n# restart\n{HEADER}\n2024-03-13 10:04") + "Total,9,4,4802\n",
        {},
    ),
    "power cut": (CLEAN.replace("\n2024-03-13 10:04", "\n\0\0\0" + "2024-03-13 10:04") + "2024-03-13 1", {}),
    "spaces": (CLEAN.replace(" ", "T").replace(",", "   "), {"separator": " "}),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_text_agree(tmp_path, form):
    content, options = FORMS[form]
    pd.testing.assert_frame_equal(read(tmp_path, content, **options), EXPECTED)


@pytest.mark.parametrize("form", ["decimal commas", "empty rows", "comment, second header and total", "power cut"])
def test_a_file_read_in_chunks_agrees(tmp_path, monkeypatch, form):
    monkeypatch.setattr(table, "CHUNK_ROWS", 3)
    monkeypatch.setattr(times, "CHUNK_ROWS", 3)
    pd.testing.assert_frame_equal(read(tmp_path, FORMS[form][0]), EXPECTED)


def test_a_row_of_units_under_the_header(tmp_path):
    assert read(tmp_path, f"{HEADER}\n,°C,,kW\n{BODY}")["power"][1] == 1200500


def test_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame([["About", "this log"]]).to_excel(book, sheet_name="Cover")
        EXPECTED.to_excel(book, sheet_name="March", startrow=2, index=False)
    pd.testing.assert_frame_equal(read_log(tmp_path / "log.xlsx").runs[0], EXPECTED)
    with pd.ExcelWriter(tmp_path / "log.xlsx", mode="a") as book:
        EXPECTED.head(3).to_excel(book, sheet_name="April", index=False)
    with pytest.raises(InputError, match="--sheet"):
        read_log(tmp_path / "log.xlsx")
    assert len(read_log(tmp_path / "log.xlsx", options=ReadOptions(sheet="April")).runs[0]) == 3


def test_parquet_under_a_name_that_looks_like_a_glob(tmp_path):
    with duckdb.connect() as database:
        database.from_df(EXPECTED).write_parquet(str(tmp_path / "a.parquet"))
        database.from_df(EXPECTED.head(2)).write_parquet(str(tmp_path / "b.parquet"))
    pd.testing.assert_frame_equal(read(tmp_path, (tmp_path / "a.parquet").read_bytes(), "[b].parquet"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER, "no rows"),
        ("hello\nworld\n", "one column"),
        (BODY, "--map"),
        ("time;fresh_temp;power\n0;4;20\n60;4;1.200\n", "row 3.*--decimal"),
        (CLEAN.replace("4.25", "4,25"), "row 5: more cells"),
        ("Title\n\n" + CLEAN.replace("4.25", "4.2.5"), "row 7, column 2 'fresh_temp'"),
        (CLEAN + "time,power,fresh_temp,compressor\n2024-03-13 11:00:00,20,4,1", "row 10: a second header"),
        (CLEAN.replace("4.25", '"4.25'), "damaged"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0", "old .xls"),
        (b"\x89PNG\x81\x8d\x00", "not text"),
    ],
)
def test_bad_files_are_refused_by_name(tmp_path, content, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        read(tmp_path, content)
