"""`fit` and `predict`, on a log from a plain three-node plant that shares no code with the fitted one."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import thermogym
from thermogym.calibration.fitting import _with_task
from thermogym.calibration.network_method import LEAST_ACTUATOR_EVIDENCE
from thermogym.calibration.timeline import make_timeline
from thermogym.cli import main
from thermogym.errors import InputError
from thermogym.model_zoo import FitRejected
from thermogym.plants.fridge.fit.paper import paper_evidence_for
from thermogym.plants.fridge.paper_physics import PaperFridge
from thermogym.testing import check_plant


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    air, coil, food, on, rows = 4.0, 4.0, 4.0, 0.0, []
    for step in range(1000):
        reading, ambient = air + rng.normal(0, 0.05), 22 + 4 * np.sin(step / 30)
        on = float(reading > 3 + step // 250 % 2 * 2 + (-1 if on else 1))
        rows.append((pd.Timestamp("2024-03-01") + pd.Timedelta(minutes=3 * step), reading, ambient, on, 2 + 90 * on))
        load_w = rng.normal(0, 4)
        for _ in range(180):
            drawn_w, stored_w = 10 * (air - coil), 10 * (air - food)
            air += (3 * (ambient - air) + load_w - drawn_w - stored_w) / 30e3
            coil += (drawn_w - 5 * (coil + 40) * on) / 4e3
            food += stored_w / 60e3
    return pd.DataFrame(rows, columns=["time", "fresh_temp", "ambient_temp", "compressor", "power"])


@pytest.fixture(scope="module")
def folder(log, tmp_path_factory):
    place = tmp_path_factory.mktemp("fit")
    log.to_csv(place / "<i>log.csv", index=False)
    arguments = ["fit", "fridge", str(place / "<i>log.csv"), "--out", str(place / "model"), "--draws", "600"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return place / "model"


def test_the_fit_beats_the_plain_baselines_and_finds_the_plant(folder):
    model = thermogym.load_model(folder)
    score = model.diagnostics["held_out"]["fresh_temp"]
    assert score["rmse_k"]["this model"] < 0.3 * min(score["rmse_k"]["the last reading"], 1.0)
    assert score["coverage"] > 0.85
    assert score["forecasts"] == 1
    assert model.provenance["rows"] == 1000
    assert np.median(model.draws["fresh_temp_noise_k"]) == pytest.approx(0.05, rel=0.2)
    assert np.median(model.draws["compressor_power_w"]) == pytest.approx(90)
    air_j_per_k = model.draws["fresh_j_per_k"] + model.draws.get("fresh_air_j_per_k", 0.0)
    assert np.median(air_j_per_k / model.draws["fresh_wall_w_per_k"]) == pytest.approx(30e3 / 3, rel=0.3)
    true_w = 5 * (model.draws["reference_temp"] + 40)
    assert np.median(model.draws["cooling_w"] / air_j_per_k / (true_w / 30e3)) == pytest.approx(1, rel=0.15)
    assert "fresh_drift_memory_s" in model.diagnostics["not_pinned_down"]


def test_the_equipments_effect_is_judged_by_every_one_step_error(folder):
    diagnostics = thermogym.load_model(folder).diagnostics
    # With less weight on those errors it would be a fraction of this.
    assert diagnostics["actuator_evidence"] > 400


def test_the_report_shows_baselines_and_keeps_names_as_text(folder):
    html = (folder / "report.html").read_text()
    assert "the last reading" in html
    assert "&lt;i&gt;log.csv" in html
    assert "<i>" not in html


def test_the_folder_is_an_environment_that_warms_when_off(folder):
    env = gym.make("thermogym/Fridge-v0", model=folder)
    assert list(env.unwrapped.action_names) == ["compressor"]
    env.reset(seed=0)
    for _ in range(400):
        obs, *_ = env.step([-1.0])
    assert env.unwrapped.readings(obs)["fresh_temp"] == pytest.approx(22, abs=6)


def test_the_fitted_model_keeps_the_contract(folder):
    check_plant("fridge", folder)


def test_a_prediction_uses_earlier_rows_only(folder, log):
    changed = log.copy()
    changed.loc[500:, ["fresh_temp", "ambient_temp", "compressor"]] = [9.0, 30.0, 1.0]
    before, after = thermogym.predict(folder, log), thermogym.predict(folder, changed)
    assert list(before) == ["time", "fresh_temp_mean", "fresh_temp_lo", "fresh_temp_hi"]
    pd.testing.assert_frame_equal(before[:501], after[:501])
    assert after["fresh_temp_mean"][501] > before["fresh_temp_mean"][501] + 0.2


def test_one_wild_reading_does_not_spoil_the_forecast_after_it(folder, log):
    hidden = log.assign(fresh_temp=log["fresh_temp"][:501])
    spiked = hidden.assign(fresh_temp=hidden["fresh_temp"] + 4 * (log.index == 500))
    moved_k = (
        thermogym.predict(folder, spiked)["fresh_temp_mean"] - thermogym.predict(folder, hidden)["fresh_temp_mean"]
    )
    assert moved_k[560:].abs().max() < 1


def test_a_forecast_beyond_the_logs_temperatures_is_less_sure(folder, log):
    forecast = thermogym.predict(folder, log.assign(fresh_temp=log["fresh_temp"][:1], compressor=0.0)).iloc[-1]
    assert forecast["fresh_temp_hi"] - forecast["fresh_temp_mean"] > 0.5 * (forecast["fresh_temp_mean"] - 4)


def test_an_open_loop_forecast_is_the_plants_own_run(folder, log):
    model = thermogym.load_model(folder)
    plant, params = gym.make("thermogym/Fridge-v0", model=model).unwrapped.task.equations, model.draws
    predicted = thermogym.predict(model, log.drop(columns="fresh_temp")[:100])["fresh_temp_mean"]
    still = dict.fromkeys(plant.shock_names, 0.0)
    state = plant.start(np, params, {"fresh_temp": log["fresh_temp"].mean()}, still)
    for step in range(99):
        around = still | {"ambient_temp": log["ambient_temp"][step], "hour": (step + 0.5) / 20}
        state, _ = plant.step(np, params, state, log.iloc[step], around, 180.0)
    assert predicted[99] == pytest.approx(state["fresh_temp"].mean(), abs=0.03)


def test_predict_answers_every_row_in_the_files_order(folder, log, tmp_path):
    shuffled = log.iloc[[*range(50), 49, 60, 55]]
    thermogym.predict(folder, shuffled, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", parse_dates=["time"])["time"].tolist() == shuffled["time"].tolist()
    with pytest.raises(InputError, match="ambient_temp, which this log lacks"):
        thermogym.predict(folder, log.drop(columns="ambient_temp"))


def test_a_compressor_without_effect_is_rejected(folder, log, near_the_mode):
    noise = 4 + np.random.default_rng(1).normal(0, 0.1, len(log))
    before = (folder / "draws.npz").read_bytes()
    with pytest.raises(FitRejected, match="no effect"):
        thermogym.fit("fridge", log.assign(fresh_temp=noise), folder, draws=100, progress=False)
    assert (folder / "draws.npz").read_bytes() == before
    assert "Rejected" in folder.with_name("model.rejected.html").read_text()


def test_a_task_that_would_spoil_the_model_leaves_the_earlier_one(folder, log, near_the_mode):
    before = (folder / "model.json").read_bytes()
    with pytest.raises(InputError, match=r"daily_swing_k.*task\.ambient"):
        thermogym.fit("fridge", log, folder, task={"ambient": {"mean": 25}}, draws=100, progress=False)
    assert (folder / "model.json").read_bytes() == before


def test_a_given_task_replaces_known_entries():
    model, bands = thermogym.load_model("household"), {"fresh_temp": (2, 5), "freezer_temp": (-22, -18)}
    assert _with_task(model, {"bands": bands}).task["bands"]["fresh_temp"] == [2, 5]
    assert _with_task(model, {"typical_power_w": 7}).task["typical_power_w"] == 7
    with pytest.raises(InputError, match="Did you mean 'bands'"):
        _with_task(model, {"band": bands})


def test_chains_that_disagree_are_rejected(log, chains_apart, rejection):
    assert "did not converge" in rejection("fridge", log, "--draws", "100")


def test_the_papers_structure_sees_no_effect_in_a_shuffled_or_inverted_compressor(log):
    def evidence(run):
        timeline = make_timeline([run], {"compressor": 0.5, "ambient_temp": 22}, ["fresh_temp"], 180)
        return paper_evidence_for(PaperFridge(("fresh",), ("compressor",)), timeline, ["compressor"])

    assert evidence(log) > LEAST_ACTUATOR_EVIDENCE
    assert evidence(log.assign(compressor=1 - log["compressor"])) < LEAST_ACTUATOR_EVIDENCE
    assert (
        evidence(log.assign(compressor=np.random.default_rng(0).permutation(log["compressor"])))
        < LEAST_ACTUATOR_EVIDENCE
    )


def test_predict_reads_only_the_columns_that_it_uses(folder, log):
    odd = log[:50].assign(power=0.09, contents_temp="n/c")
    pd.testing.assert_frame_equal(thermogym.predict(folder, odd), thermogym.predict(folder, log[:50]))


def test_the_papers_structure_fits_and_loads(log):
    model = thermogym.fit("fridge", log, structure="paper", likelihood="open-loop", draws=400, progress=False)
    assert model.diagnostics["held_out"]["fresh_temp"]["rmse_k"]["this model"] < 1
    assert model.diagnostics["actuator_evidence"] > LEAST_ACTUATOR_EVIDENCE
    assert gym.make("thermogym/Fridge-v0", model=model).unwrapped.task.equations.state_names == ("fresh_temp",)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda log: log[:100], "Too short"),
        (lambda log: log[:1], "Too short"),
        (lambda log: log.assign(compressor=1), "never switches"),
        (lambda log: log.assign(fresh_temp=4), "never changes"),
        (lambda log: log.assign(power=50), "doesn't rise"),
    ],
)
def test_a_useless_log_is_refused_and_nothing_is_written(log, tmp_path, spoil, cause):
    with pytest.raises(InputError, match=cause):
        thermogym.fit("fridge", spoil(log), tmp_path / "model", progress=False)
    assert not list(tmp_path.iterdir())
