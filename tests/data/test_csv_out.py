import csv

import pandas as pd

from thermogym.data.csv_out import write_csv


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    times = pd.to_datetime(["2024-03-13 10:00:00.0", "2024-03-13 10:00:00.5"]).tz_localize("Europe/Berlin")
    write_csv(pd.DataFrame({"time": times, "=name": ["=1+1", "a\r@b"], "value": [-1.5, None]}), tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["time", "'=name", "value"],
        ["2024-03-13 10:00:00.000000+01:00", "'=1+1", "-1.5"],
        ["2024-03-13 10:00:00.500000+01:00", "a @b", ""],
    ]
