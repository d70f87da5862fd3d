"""Mistakes, damaged folders, a full disk and signals, as the command line meets them."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

import thermogym
from thermogym.cli import main
from thermogym.outputs import one_run_at_a_time

PLANTS = Path(thermogym.__file__).parent / "plants"
QUICK = "--set episode_hours=0.5 --episodes 2"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code in (1, 2), result.output
    return result.output


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "nearest"),
    [
        ("benhc fridge", "bench"),
        ("study frige log.csv", "fridge"),
        ("fit frige log.csv", "fridge"),
        ("train rom", "room"),
        ("train fridge --algo pop", "ppo"),
        ("train fridge --model houshold", "household"),
        ("train dx --set factory.sun_m=1", "sun_m2"),
        ("bench room --set room.pcm=rt25", "rt25hc"),
        ("bench room --set weather=sumer", "summer"),
        ("bench dx --set actions=discreet", "discrete"),
        ("predict coldroom log.csv", "cold-room"),
    ],
)
def test_an_unknown_name_gets_the_nearest(arguments, nearest):
    assert f"Did you mean {nearest!r}?" in refusal(f"{arguments} --out out")
    assert not files()


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:300]),
        lambda file: file.write_bytes((whole := file.read_bytes())[:70] + b"\xff" * 8 + whole[78:]),
    ],
    ids=["missing", "empty", "truncated", "overwritten"],
)
@pytest.mark.parametrize(
    ("folder", "option"),
    [
        (PLANTS / "room/models/nc", "--model"),
        (PLANTS / "room/agents/ppo", "--agents"),
        (PLANTS / "room/agents/smrnn", "--agents"),
    ],
)
@pytest.mark.parametrize("suffix", ["json", "npz"])
def test_a_damaged_file_is_named(folder, option, suffix, damage):
    (file,) = shutil.copytree(folder, Path("mine")).glob(f"*.{suffix}")
    damage(file)
    named = "mine is not a" if suffix == "json" and not file.exists() else f"{file} is"
    assert named in refusal(f"bench room {option} mine --out out")


@pytest.mark.parametrize("command", ["train", "bench", "record"])
@pytest.mark.parametrize("option", ["--model work/model", "--set prices=work/tariff.csv", "--scenario work/mine.toml"])
def test_not_even_force_replaces_an_input(command, option):
    shutil.copytree(PLANTS / "fridge/models/household", "work/model")
    Path("work/tariff.csv").write_text("time,price\n2024-01-01 00:00,0.1\n2024-01-01 12:00,0.3\n")
    Path("work/mine.toml").touch()
    assert "it holds the input" in refusal(f"{command} fridge {option} --out work --force")


@pytest.mark.parametrize(
    "arguments",
    [
        "record fridge --scenario default --scenario heavy-use",
        "bench fridge --model paper --model=household",
        "train fridge --seed 1 --seed 2",
        "study dx log.csv --split random --split blocked",
    ],
)
def test_a_repeated_option_is_never_dropped(arguments):
    assert "is given 2 times" in refusal(f"{arguments} --out out-v0")


def test_a_name_that_minari_cannot_load_is_refused_before_any_episode(monkeypatch):
    monkeypatch.setattr("thermogym.bench.recording.perform", None)
    assert "as in fridge-v0" in refusal("record fridge --out sets/mine")
    assert not list(Path().iterdir())


def test_a_windows_log_file_gets_every_character_and_no_progress_bar():
    arguments = f"bench fridge --agents 냉장고=random --jobs 0 {QUICK} --out out".split()
    script = [sys.executable, "-c", "from thermogym.cli import main; main()", *arguments]
    ended = subprocess.run(script, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert "K·h" in ended.stdout.decode() and "냉장고" in ended.stdout.decode()
    assert b"\r" not in ended.stderr


@pytest.mark.parametrize("command", ["inspect log.csv", "predict model log.csv"])
def test_a_file_replaces_only_its_own_earlier_output(command):
    shutil.copytree(PLANTS / "dx/models/paper", "model")
    rows = "".join(f"{60 * row},{24 + row % 3},{30 + row % 7},1.1,40000\n" for row in range(70))
    Path("log.csv").write_text(f"time,indoor_temp,outdoor_temp,airflow,capacity\n{rows}")
    Path("notes.csv").write_text("my notes")
    before = files()
    assert "--force" in refusal(f"{command} --out notes.csv")
    assert "a part of" in refusal(f"{command} --out model/draws.npz --force")
    assert files() == before
    for options in ("--force", ""):
        assert CliRunner().invoke(main, f"{command} --out notes.csv {options}").exit_code == 0
    Path("notes.csv").write_text(Path("notes.csv").read_text() + "my remark")
    assert "changed since" in refusal(f"{command} --out notes.csv")


@pytest.mark.parametrize(
    "arguments",
    ["train fridge", "bench fridge", "record fridge", "demo", "fit room a.csv", "study dx a.csv", "predict nc a.csv"],
)
def test_a_second_run_into_one_output_is_refused_at_its_start(arguments):
    first_run = one_run_at_a_time(lambda out: refusal(f"{arguments} --out ./runs/out-v0 --force"))
    assert "Another run is writing ./runs/out-v0" in first_run("runs/out-v0")


def test_an_output_may_be_named_after_a_setting():
    for _ in range(2):
        assert CliRunner().invoke(main, f"bench fridge --agents off --jobs 0 {QUICK} --out default").exit_code == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "inspect log.csv --force",
        "predict dx/paper log.csv --force",
        f"bench fridge --agents random --jobs 0 {QUICK} --force",
        f"record fridge --agent random {QUICK} --force",
    ],
)
def test_a_full_disk_leaves_the_earlier_output(arguments):
    rows = "".join(f"{60 * row},{24 + row % 3},{30 + row % 7},1.1,40000\n" for row in range(70))
    Path("log.csv").write_text(f"time,indoor_temp,outdoor_temp,airflow,capacity\n{rows}")
    earlier = Path("out-v0" if "log.csv" in arguments else "out-v0/earlier.txt")
    earlier.parent.mkdir(exist_ok=True)
    earlier.write_text("earlier")
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        message = refusal(f"{arguments} --out out-v0")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.strerror(errno.EFBIG) in message and "partial" not in message and "out" in message
    assert files() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_earlier_results_no_worker_and_no_traceback(number):
    Path("out").mkdir()
    Path("out/earlier.txt").write_text("earlier")
    # A shell's background job would inherit Ctrl-C as ignored.
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); from thermogym.cli import main; main()"
    script = [sys.executable, "-c", start, "bench", "dx", "--out", "out", "--force"]
    with subprocess.Popen(script, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while not any("LokyProcess" in str(each.cmdline()) for each in psutil.Process(process.pid).children()):
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(0.3)
        # A terminal sends Ctrl-C to the workers too.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        # The workers share the pipe, so it ends only once they have.
        errors = process.communicate(timeout=30)[1]
    assert (process.returncode, errors.strip()) == (-number, "Aborted!")
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]


def test_ctrl_c_is_heard_even_inside_a_garbage_collection():
    script = """
import gc, signal, time
from thermogym.cli.stopping import stopping_cleanly
signal.signal(signal.SIGINT, signal.default_int_handler)
with stopping_cleanly():
    gc.callbacks.append(lambda *_: (gc.callbacks.clear(), signal.raise_signal(signal.SIGINT)))
    gc.collect()
    for _ in range(1000):
        time.sleep(0.01)
    print("went on")
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (ended.returncode, ended.stdout) == (-signal.SIGINT, b"")
