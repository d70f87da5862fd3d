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

from thermogym.agents.catalog import SHIPPED as AGENTS
from thermogym.cli import main
from thermogym.model_zoo.model import SHIPPED as MODELS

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
    [(MODELS / "room/nc", "--model"), (AGENTS / "room/ppo", "--agents"), (AGENTS / "room/smrnn", "--agents")],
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
    shutil.copytree(MODELS / "fridge/household", "work/model")
    Path("work/tariff.csv").write_text("time,price\n2024-01-01 00:00,0.1\n2024-01-01 12:00,0.3\n")
    Path("work/mine.toml").touch()
    assert "it holds the input" in refusal(f"{command} fridge {option} --out work --force")


def test_an_output_may_be_named_after_a_setting():
    for _ in range(2):
        assert CliRunner().invoke(main, f"record fridge --agent off {QUICK} --out default").exit_code == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "inspect log.csv",
        "predict dx/paper log.csv",
        f"bench fridge --agents random --jobs 0 {QUICK} --force",
        f"record fridge --agent random {QUICK} --force",
    ],
)
def test_a_full_disk_leaves_the_earlier_output(arguments):
    rows = "".join(f"{60 * row},{24 + row % 3},{30 + row % 7},1.1,40000\n" for row in range(70))
    Path("log.csv").write_text(f"time,indoor_temp,outdoor_temp,airflow,capacity\n{rows}")
    earlier = Path("out/earlier.txt" if "--force" in arguments else "out")
    earlier.parent.mkdir(exist_ok=True)
    earlier.write_text("earlier")
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        message = refusal(f"{arguments} --out out")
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
