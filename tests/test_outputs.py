import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from thermogym import load_model
from thermogym.errors import InputError
from thermogym.outputs import MANIFEST, check_file, check_folder, new_file, new_folder, one_run_at_a_time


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


def test_a_file_that_the_user_changed_is_theirs_but_a_file_managers_is_nobodys(tmp_path):
    write(tmp_path / "out", "first")
    for name in (".DS_Store", "Thumbs.db", "Desktop.ini", "._a.txt"):
        (tmp_path / "out" / name).write_text("clutter")
    write(tmp_path / "out", "second")
    (tmp_path / "out/a.txt").write_text("edited")
    with pytest.raises(InputError, match=r"other work \(a\.txt"):
        write(tmp_path / "out", "third")


def test_a_folder_whose_manifest_has_no_digests_is_still_replaced(tmp_path):
    write(tmp_path / "out", "first")
    (tmp_path / "out" / MANIFEST).write_text('{"version": 1, "kind": "model", "files": ["a.txt"]}')
    write(tmp_path / "out", "second")
    assert (tmp_path / "out/a.txt").read_text() == "second"


def test_not_even_force_replaces_a_part_of_an_output_folder(tmp_path):
    write(tmp_path / "out", "first")
    (tmp_path / "link.csv").symlink_to(tmp_path / "out/a.txt")
    for name in ("out/a.txt", "link.csv", f"out/{MANIFEST}"):
        with pytest.raises(InputError, match="a part of"):
            check_file(tmp_path / name, "predict", force=True)
    for text in ("first", "second"):
        with new_file(tmp_path / "out/new.csv", "predict") as file:
            file.write_text(text)
    assert (tmp_path / "out/new.csv").read_text() == "second"


def test_a_run_in_another_process_holds_its_output_until_it_is_killed(tmp_path):
    script = "import sys, thermogym.outputs as o; o.one_run_at_a_time(lambda out: input('began\\n'))(sys.argv[1])"
    second = one_run_at_a_time(lambda out: write(out, "second"))
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "out"], stdin=-1, stdout=-1) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match="Another run"):
            second(tmp_path / "out")
        first.kill()
    second(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("locked", [".", "out", "out/a.txt"])
def test_a_read_only_output_is_named(tmp_path, monkeypatch, locked):
    monkeypatch.chdir(tmp_path)
    write("out", "first")
    # Root may write anywhere, so the mode alone would show nothing.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != (tmp_path / locked).resolve())
    with pytest.raises(InputError, match=r"^Can't write out\S*: (it is read-only|no permission)"):
        write("out", "second", force=True)


def test_a_file_that_another_program_holds_is_named(tmp_path, monkeypatch):
    def denied(source, target):
        raise PermissionError(13, "Permission denied", str(source))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Path, "replace", denied)
    with pytest.raises(InputError, match=r"^Can't write a\.csv: .*has it open"), new_file("a.csv") as file:
        file.touch()
