import numpy as np
import pandas as pd
import psychrolib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import gaussian_kde

from thermogym.data.logs.log import read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError
from thermogym.model_zoo import simulate_dx
from thermogym.plants.dx.fit.filters import density
from thermogym.plants.dx.fit.prepare import days_as_runs, prepare
from thermogym.plants.dx.options import FilterOptions
from thermogym.plants.dx.simulate import FAULTS


@pytest.fixture(scope="module")
def simulated():
    frame, planted = simulate_dx()
    return read_log(frame, "dx").runs, planted


def steady(rows=120, **columns):
    air = {"indoor_temp": 26.0, "supply_temp": 13.0, "outdoor_temp": 32.0, "airflow": 0.5}
    frame = pd.DataFrame({"time": pd.date_range("2025-07-01", periods=rows, freq="min"), **air, **columns})
    return frame.dropna(axis=1, how="all")


def prepared(frames, options=None, **chosen):
    return prepare(read_log(frames, "dx", options).runs, FilterOptions(**chosen))


def test_capacity_is_close_to_psychrolibs_enthalpy_drop():
    psychrolib.SetUnitSystem(psychrolib.SI)
    indoor = psychrolib.GetMoistAirEnthalpy(26.0, psychrolib.GetHumRatioFromRelHum(26.0, 0.6, 101325))
    supply = psychrolib.GetMoistAirEnthalpy(13.0, psychrolib.GetHumRatioFromTDewPoint(12.0, 101325))
    row = prepared(steady(indoor_rh=60.0, supply_dew_point=12.0)).rows.iloc[-1]
    # The paper's equations leave out the heat capacity of the vapour.
    assert row["capacity"] == pytest.approx(0.6 * (indoor - supply), rel=0.02)
    assert row["sensible"] == pytest.approx(0.6 * 1006 * 13)


DENVER_M = 1609
DENVER_PA = 83_431


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({}, {"elevation": DENVER_M}),
        ({"outdoor_pressure (hPa)": [DENVER_PA / 100, np.nan, 0] * 40}, {}),
        ({"outdoor_pressure": DENVER_PA}, {"elevation": 1500}),
        ({"outdoor_pressure": 101_500}, {"elevation": DENVER_M}),  # reduced to sea level, as in weather reports
    ],
)
def test_humidity_and_capacity_at_altitude_are_psychrolibs(columns, chosen):
    psychrolib.SetUnitSystem(psychrolib.SI)
    pressure_pa = psychrolib.GetStandardAtmPressure(DENVER_M)
    indoor = psychrolib.GetHumRatioFromRelHum(26.0, 0.6, pressure_pa)
    supply = psychrolib.GetHumRatioFromTDewPoint(12.0, pressure_pa)
    flow_kg_s = 0.5 * psychrolib.GetDryAirDensity(21.0, pressure_pa)
    drop = psychrolib.GetMoistAirEnthalpy(26.0, indoor) - psychrolib.GetMoistAirEnthalpy(13.0, supply)
    found = prepared(steady(indoor_rh=60.0, supply_dew_point=12.0, **columns), **chosen)
    assert found.rows["indoor_humidity_ratio"].to_numpy() == pytest.approx(indoor, rel=2e-3)
    assert found.rows["sensible"].to_numpy() == pytest.approx(flow_kg_s * 1006 * 13, rel=2e-3)
    assert found.rows["capacity"].to_numpy() == pytest.approx(flow_kg_s * drop, rel=0.025)
    assert "83.4 kPa" in found.describe()


def test_a_pitot_tube_reads_less_in_thin_air():
    psychrolib.SetUnitSystem(psychrolib.SI)
    read_pa = psychrolib.GetDryAirDensity(21.0, DENVER_PA) * 5.0**2 / 2
    rows = prepared(steady(airflow=np.nan, velocity_pressure=read_pa), duct_area=0.1, elevation=DENVER_M).rows
    assert rows["airflow"].to_numpy() == pytest.approx(0.5, rel=1e-3)


def test_without_supply_humidity_there_is_no_total():
    rows = prepared(steady(indoor_rh=60.0)).rows
    assert "sensible" in rows and "capacity" not in rows


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({"velocity_pressure": 15.0}, {"duct_area": 0.1}),
        ({"velocity_pressure (inH2O)": 15 / 249.089}, {"duct_area": 0.1}),
        ({"fan_speed": 60}, {"fan_airflow": {20: 0.2, 100: 0.8}}),
        ({"fan_speed (%)": 60}, {"fan_airflow": {"20": 0.2, "100": 0.8}}),
    ],
)
def test_airflow_from_a_pitot_tube_or_the_fans_table(columns, chosen):
    rows = prepared(steady(airflow=np.nan, **columns), **chosen).rows
    assert rows["airflow"].to_numpy() == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("columns", "chosen", "message"),
    [
        ({"airflow": np.nan, "velocity_pressure": 15.0}, {}, "--duct-area"),
        ({"airflow": np.nan, "fan_speed": 60}, {}, "--fan-airflow"),
        ({"fan_speed": 60}, {"fan_airflow": {20: 0.2, 50: 0.4}}, "covers only 20 to 50"),
        ({}, {"duct_area": 0.1}, "needs velocity_pressure"),
        ({"supply_temp": 40.0}, {}, "no row of steady cooling"),
        ({"stage": 0}, {}, "no row of steady cooling"),
        ({}, {"rated_capacity": 51}, "rated_capacity must lie .* W"),
        ({}, {"rated_capacity": 9000, "capacity_percentile": 95}, "Give one"),
        ({}, {"elevation": 30_000}, "elevation must lie"),
        ({}, {"thresholds": "papr"}, "Did you mean 'paper'"),
    ],
)
def test_bad_input_names_its_cause(columns, chosen, message):
    with pytest.raises(InputError, match=message):
        prepared(steady(**columns), **chosen)


def test_derived_thresholds_remove_the_planted_rows_and_few_others(simulated):
    log, planted = simulated
    found = prepare(log, FilterOptions())
    removed = (~found.rows["kept"]).groupby(planted).mean()
    assert removed[["off", "start-up", *FAULTS[:-1]]].min() == 1
    assert removed["airflow spike"] > 0.9 and removed[""] < 0.01
    assert found.filters["removed"][3:].all()
    assert found.filters["left"].iloc[-1] == found.rows["kept"].sum()


def test_the_papers_thresholds_are_its_six_rules(simulated):
    log, planted = simulated
    found = prepare(log, FilterOptions(thresholds="paper"))
    kept = found.rows[found.rows["kept"]]
    assert not found.rows["kept"][planted != ""].any()
    assert kept["discharge_temp"].min() == pytest.approx(70, abs=0.1)
    assert kept["capacity"].max() == pytest.approx(58_650, abs=20)
    drops = (kept["indoor_temp"] - kept["supply_temp"]).groupby(kept["fan_speed"])
    assert drops.agg(np.ptp).to_numpy() == pytest.approx(4, abs=0.05)


def test_the_percentile_drops_its_share_whatever_the_rows(simulated):
    last = prepare(simulated[0], FilterOptions(capacity_percentile=95)).filters.iloc[-1]
    assert last["removed"] / (last["removed"] + last["left"]) == pytest.approx(0.05, abs=1e-3)


def test_a_filter_without_its_column_is_skipped_and_says_so():
    skipped = {found.name[0]: found.skipped for found in prepared(steady()).filters.itertuples() if found.skipped}
    assert skipped == {
        "1": "the log has no discharge_temp",
        "2": "the log has no refrigerant_flow",
        "4": "the log has no outdoor_exhaust_temp",
    }


def test_starts_changes_and_stops_are_not_steady():
    stage = np.repeat([0, 1, 2, 0], [10, 20, 20, 10])
    rows = prepared(steady(60, stage=stage)).rows
    assert list(rows.index[rows["kept"]]) == [*range(15, 29), *range(35, 49)]


def test_power_on_another_clock_is_joined_and_breaks_no_stretch():
    power = pd.DataFrame({"time": pd.date_range("2025-07-01 00:00:20", periods=30, freq="2min"), "power": 2000.0})
    kept = prepared([steady(), power]).rows.query("kept")
    assert len(kept) == 115 and kept["power"].count() == 56


def test_the_density_is_scipys():
    values = np.random.default_rng(0).gamma(3, size=2000)
    grid, heights = density(values)
    np.testing.assert_allclose(heights[::64], gaussian_kde(values, "scott")(grid[::64]), atol=1e-3)


@settings(max_examples=10, deadline=None)
@given(st.floats(0.05, 10))
def test_derived_thresholds_follow_the_units_size(scale):
    frame = simulate_dx(8000).log
    sized = frame.assign(**{name: scale * frame[name] for name in ("airflow", "power", "refrigerant_flow")})
    assert (
        prepare([sized], FilterOptions()).rows["kept"] != prepare([frame], FilterOptions()).rows["kept"]
    ).mean() < 1e-3


def test_defaults_suit_the_measured_heat_pump(shared_data):
    temperatures = {"indoor_temp": "zn_temp", "outdoor_temp": "oa_temp", "supply_temp": "sa_temp"}
    temperatures |= {"indoor_dew_point": "zn_temp_dp", "supply_dew_point": "sa_temp_dp"}
    options = ReadOptions(
        columns={**temperatures, "airflow": "sa_flow", "stage": "stg", "power": ["id_power", "od_power"]},
        units={**dict.fromkeys(temperatures, "F"), "airflow": "cfm"},
    )
    days = ("Atlanta_Shift_Default", "Tucson_Shift_Default", "Tucson_Eff_ExtrmWin")
    found = prepared([shared_data / f"dx/nist-hil-ashp/{day}.csv.gz" for day in days], options)
    low = found.rows.query("kept and stage == 1")
    # The medians that the data's own description gives.
    assert low[["capacity", "sensible", "power"]].median().to_numpy() == pytest.approx([5970, 4980, 1660], rel=0.1)
    assert low["power"].min() > 1000
    assert found.filters["removed"][3:].sum() < 0.02 * len(low)


def test_a_long_file_is_cut_into_days_between_its_shifts():
    starts = pd.to_datetime(["2024-07-01 22:00", "2024-07-02 20:00", "2024-07-03 23:00"])
    time = np.concatenate([pd.date_range(start, periods=300, freq="min") for start in starts])
    assert days_as_runs(pd.DataFrame({"run": 0, "time": time})).tolist() == [0] * 300 + [1] * 300 + [2] * 300
    one_day = pd.DataFrame({"run": 0, "time": pd.date_range("2024-07-01", "2024-07-02", freq="min")})
    assert days_as_runs(one_day.drop(index=range(600, 800))).nunique() == 1
