import pytest
from click.testing import CliRunner

from thermogym.cli import main

RAW = "Zeit;Luft;Zustand;A;B\n01.02.2024 10:00;41;4;0,5;0,25\n01.02.2024 10:01;50;0;0;0,125\n"
OPTIONS = (
    "--map time=Zeit --map fresh_temp=2 --unit fresh_temp=F --map compressor=zustand --on compressor=4,8 "
    "--map power=A --map power=B --unit power=kW --date-format day-first --timezone Europe/Berlin"
)


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "raw.csv").write_text(RAW)
    return lambda arguments: CliRunner().invoke(main, f"inspect {arguments}")


def test_saves_a_tidy_log_that_reads_back_without_options(inspect, tmp_path):
    assert "column 2 'Luft', in F" in inspect(f"raw.csv {OPTIONS} --out tidy.csv").output
    tidy = (tmp_path / "tidy.csv").read_text()
    assert tidy.splitlines() == [
        "time,fresh_temp,compressor,power",
        "2024-02-01 10:00:00+01:00,5.0,1.0,750.0",
        "2024-02-01 10:01:00+01:00,10.0,0.0,125.0",
    ]
    inspect("tidy.csv --out again.csv")
    assert (tmp_path / "again.csv").read_text() == tidy


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"raw.csv {OPTIONS} --out link.csv", "overwrite the input"),
        ("raw.csv --out new.csv", "Columns: Zeit, Luft"),
        ("raw.csv --map fresh_temp", "ROLE=COLUMN"),
        ("raw.csv --unit power=W --unit power=kW", "more than one unit"),
        ("missing.csv", "No such file"),
        (".", "folder"),
    ],
)
def test_errors_are_plain_and_write_nothing(inspect, tmp_path, arguments, message):
    (tmp_path / "link.csv").symlink_to("raw.csv")
    result = inspect(arguments)
    assert isinstance(result.exception, SystemExit) and message in result.output
    assert (tmp_path / "raw.csv").read_text() == RAW and not (tmp_path / "new.csv").exists()
