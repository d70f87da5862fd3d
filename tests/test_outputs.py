import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from thermogym import load_model
from thermogym.errors import InputError
from thermogym.outputs import MANIFEST, check_folder, new_file, new_folder


def write(path, text, kind="model", force=False):
    with new_folder(path, kind, force) as folder:
        (folder / "a.txt").write_text(text)
        if text == "interrupted":
            raise KeyboardInterrupt


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    write(tmp_path / "out", "first")
    write(tmp_path / "out", "second")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", "interrupted")
    assert (tmp_path / "out/a.txt").read_text() == "second"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_other_work_needs_force_and_an_input_is_never_replaced(tmp_path):
    write(tmp_path / "out", "first")
    with pytest.raises(InputError, match="other work"):
        write(tmp_path / "out", "second", kind="agent")
    (tmp_path / "out/notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt"):
        write(tmp_path / "out", "second")
    with pytest.raises(InputError, match="holds the input"):
        check_folder(tmp_path / "out", "model", force=True, keep=[tmp_path / "out/notes.txt"])
    write(tmp_path / "out", "second", force=True)
    assert (tmp_path / "out/a.txt").read_text() == "second"


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a.csv").write_text("earlier")
    with pytest.raises(OSError, match="full"), new_file(tmp_path / "a.csv") as file:
        file.write_text("half")
        raise OSError("disk full")
    assert (tmp_path / "a.csv").read_text() == "earlier"


def killed_while_writing(path, at):
    """Die with no chance to clean up: in the block, or just after the earlier folder was moved aside."""
    script = f"""
import os, pathlib, signal
def die(*_): os.kill(os.getpid(), signal.SIGKILL)
rename = pathlib.Path.rename
pathlib.Path.rename = lambda *given: (rename(*given), die())
from thermogym.outputs import new_folder
with new_folder({str(path)!r}, "model", force=True) as folder:
    (folder / "model.json").write_text("half")
    if {at == "block"}: die()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL


@pytest.mark.parametrize("at", ["block", "renames"])
def test_a_kill_leaves_the_earlier_model_whole_and_its_litter_is_cleared_later(tmp_path, at):
    model = load_model("dx/paper")
    with new_folder(tmp_path / "out", "model") as folder:
        model.write(folder)
    killed_while_writing(tmp_path / "out", at)
    assert load_model(tmp_path / "out").task == model.task
    (litter,) = tmp_path.glob(".out.*")
    write(tmp_path / "out", "soon after")
    assert litter.exists()
    os.utime(litter, (0, 0))
    write(tmp_path / "out", "a day later")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_ctrl_c_between_the_renames_puts_the_earlier_folder_back(tmp_path, monkeypatch):
    def rename(source, target, real=Path.rename):
        if source.name == "new":
            raise KeyboardInterrupt
        real(source, target)

    write(tmp_path / "out", "first")
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", "second")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert (tmp_path / "out/a.txt").read_text() == "first"


@pytest.mark.parametrize("manifest", ["{", '{"version": 2, "kind": "model", "files": ["a.txt"]}'])
def test_a_folder_with_a_damaged_or_newer_manifest_counts_as_other_work(tmp_path, manifest):
    write(tmp_path / "out", "first")
    (tmp_path / "out" / MANIFEST).write_text(manifest)
    with pytest.raises(InputError, match="other work"):
        write(tmp_path / "out", "second")
