import gzip
import tracemalloc
import zipfile

import duckdb
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import thermogym
from thermogym.cli import main
from thermogym.data.logs import local_files
from thermogym.errors import InputError

HEADER, ROW = b"time,fresh_temp,compressor\n", b"2024-03-13 10:00:00,3.5,1\n"


def sparse_text(path):
    with path.open("wb") as file:
        file.truncate(local_files.MAX_BYTES + 1)


def gzip_of_many_bytes(path):
    # The damage at its end is never reached.
    path.write_bytes(gzip.compress(HEADER) + gzip.compress((ROW[:-1] + b" " * 74 + b"\n") * 100_000) * 450 + b"damage")


def gzip_of_many_rows(path):
    path.write_bytes(gzip.compress(HEADER) + gzip.compress(b"1,2,3\n" * 1_000_000) * 101 + b"damage")


def workbook_that_unpacks_hugely(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<worksheet/>")
        archive.filelist[0].file_size = local_files.MAX_WORKBOOK_BYTES + 1


def workbook_with_a_stray_cell(path):
    book = openpyxl.Workbook()
    for row in range(1300):
        book.active.append([row, 4.0])
    book.active["XFD1400"] = "x"
    book.save(path)


def parquet_of_repeated_text(path):
    query = "select range as time, repeat('x', 50000) as note from range(100000)"
    with duckdb.connect() as database:
        database.execute(f"copy ({query}) to '{path}' (format parquet)")


def parquet_of_many_rows(path):
    with duckdb.connect() as database:
        database.execute(
            f"copy (select true as door from range({local_files.MAX_ROWS + 1})) to '{path}' (format parquet)"
        )


@pytest.mark.parametrize(
    "write",
    [
        *(sparse_text, gzip_of_many_bytes, gzip_of_many_rows, workbook_that_unpacks_hugely),
        *(workbook_with_a_stray_cell, parquet_of_repeated_text, parquet_of_many_rows),
    ],
)
def test_a_file_past_the_size_limit_is_refused_without_being_loaded(tmp_path, write):
    write(tmp_path / "log")
    read_log = thermogym.read_log
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"log is past .*size limit"):
            read_log(tmp_path / "log")
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_the_limits_are_well_above_a_year_of_one_second_rows():
    rows = 2 * 365 * 86_400
    local_files.check_size("log", rows * len("2024-03-13 10:00:00,3.56,22.19,1,101.5\n"), rows, 10)
    with pytest.raises(InputError, match="size limit"):
        local_files.check_size("log", rows=rows, columns=100)


def test_a_name_that_looks_like_a_url_is_a_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file:").mkdir()
    columns = {"outdoor_temp": 20.0, "outdoor_rh": 50.0, "solar": 0.0, "price": 0.3, "indoor_temp": 26.0, "airflow": 1}
    table = pd.DataFrame({"time": pd.date_range("2024-03-13", periods=24, freq="h"), **columns})
    table.to_csv(tmp_path / "file:" / "log.csv", index=False)
    table.to_excel(tmp_path / "file:" / "log.xlsx", index=False)
    with duckdb.connect() as database:
        database.from_df(table).write_parquet(str(tmp_path / "file:" / "log.parquet"))
    for name in ("file://log.csv", "file://log.xlsx", "file://log.parquet"):
        assert thermogym.read_log(name).runs[0]["indoor_temp"].tolist() == [26] * 24
    assert set(thermogym.read_weather("file://log.csv").temp.values) == {20}
    assert set(thermogym.read_series("file://log.csv", "price").values) == {0.3}
    CliRunner().invoke(main, "predict dx/paper file://log.csv --out file://out.csv", catch_exceptions=False)
    assert len(pd.read_csv(tmp_path / "file:" / "out.csv")) == 24
    # As URLs, these would name files that exist.
    (tmp_path / "year.epw").touch()
    for read, name in ((thermogym.read_log, "file:/log.csv"), (thermogym.read_weather, "year.epw")):
        with pytest.raises(InputError, match="No such file"):
            read(f"file://{tmp_path}/{name}")
