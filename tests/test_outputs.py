import pytest

from thermogym.errors import InputError
from thermogym.outputs import check_folder, new_file, new_folder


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
