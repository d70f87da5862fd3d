"""The manual's code runs, its commands parse, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from itertools import chain
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pandas as pd
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import thermogym
from thermogym import demo, studies
from thermogym.agents.rules import tuning
from thermogym.bench import runner
from thermogym.calibration import fitting
from thermogym.cli import main
from thermogym.model_zoo import simulate_household

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))
    for folder in (".", "docs", "model_zoo", "benchmarks")
    for path in sorted((ROOT / folder).glob("*.md"))
}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
NEW_PLANT = "docs/adding-a-plant.md"
DRAWS, EPISODES = 200, 4
SMALL_OPTIONS = {"fit": {"draws": DRAWS}, "train": {"steps": 1}, "bench": {"episodes": EPISODES, "jobs": 0}}


def blocks(page, language):
    return [token for token in PAGES[page] if token.type in ("fence", "code_block") and token.info == language]


def spans(page, *kinds):
    return [child for token in PAGES[page] for child in token.children or [] if child.type in kinds]


def commands(page):
    """The arguments of each `thermogym` line in a block of shell."""
    text = "".join(block.content for language in ("", "sh", "bash") for block in blocks(page, language))
    lines = re.findall(r"^thermogym (.*)", text.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def parse(arguments):
    command, context = main, click.Context(main)
    while isinstance(command, click.Group) and arguments:
        _, command, arguments = command.resolve_command(context, arguments)
    if not isinstance(command, click.Group):
        command.make_context(command.name, arguments)


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = [PAGES[page][at + 1].content for at, token in enumerate(PAGES[page]) if token.type == "heading_open"]
    slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    return {f"{slug}-{count}" if (count := slugs[:at].count(slug)) else slug for at, slug in enumerate(slugs)}


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    log = simulate_household(minutes=2 * 1440)[demo.COLUMNS][::3]
    log[:-100].to_csv(folder / "log.csv", index=False)
    log[-100:].to_csv(folder / "later.csv", index=False)
    return folder


@pytest.fixture
def reader(stand_ins, near_the_mode, tmp_path, monkeypatch):
    """A folder with the files that the manual speaks of, in which every job is small. NUTS has tests of its own."""
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    fit, study, run = fitting.fit, studies.study, runner.run
    few = {"fridge": {"draws": 40, "trees": 2, "candidates": 1}}
    monkeypatch.setattr(fitting, "fit", lambda *given, **named: fit(*given, **{"draws": DRAWS} | named))
    monkeypatch.setattr(studies, "study", lambda plant, *a, **named: study(plant, *a, **few.get(plant, {}) | named))
    monkeypatch.setattr(thermogym.bench, "run", lambda *given, **named: run(*given, **{"episodes": EPISODES} | named))
    monkeypatch.setattr(tuning, "EPISODES_AT_ONCE", 256)
    monkeypatch.setattr(tuning.search, "__defaults__", (0.25, 0))
    # No other test may meet a thermostat that was tuned so roughly.
    monkeypatch.setattr(tuning, "_TUNED", {})


@pytest.mark.filterwarnings("ignore:.*worse than a roughly tuned thermostat")
def test_the_readme_leads_from_a_log_to_a_report(reader):
    """All but the demo, which has a test of its own, and which the install checks run in full."""
    for arguments in commands("README.md"):
        if arguments[0] != "demo":
            result = CliRunner().invoke(main, arguments, catch_exceptions=False, default_map=SMALL_OPTIONS)
            assert result.exit_code == 0, result.output
            assert "failed" not in result.output
    assert Path("my-fridge/report.html").exists()
    assert "my-agent" in Path("results/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page != NEW_PLANT])
def test_python_blocks_run(page, reader):
    """A page's blocks run in order, and share their names."""
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile("\n" * (block.map[0] + 1) + block.content, ROOT / page, "exec"), names)


def test_adding_a_plant_works_as_described(tmp_path):
    shutil.copytree(ROOT / "thermogym", tmp_path / "thermogym")
    for folder in ("model_zoo", "tests/envs"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("pyproject.toml", "tests/conftest.py", "tests/envs/test_contract.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    for block in blocks(NEW_PLANT, "python"):
        name, code = block.content.removeprefix("# ").split("\n", 1)
        (tmp_path / name).write_text(code, encoding="utf-8")
    [entries], [shell] = blocks(NEW_PLANT, "diff"), blocks(NEW_PLANT, "")
    for name, changes in re.findall(r"--- (.*)\n((?:[ +].*\n)+)", entries.content):
        text = (tmp_path / name).read_text(encoding="utf-8")
        for line, added in re.findall(r" (.*\n)((?:\+.*\n)+)", changes):
            assert text.count(f"\n{line}") == 1, line
            text = text.replace(f"\n{line}", f"\n{line}" + re.sub(r"(?m)^\+", "", added))
        (tmp_path / name).write_text(text, encoding="utf-8")

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "PYTHONPATH": str(tmp_path)}
    for line in shell.content.splitlines():
        subprocess.run(shlex.split(line), cwd=tmp_path, env=variables, check=True)
    returns = pd.read_csv(tmp_path / "results" / "results.csv").groupby("agent")["return"].mean()
    assert set(returns.index) == {"thermostat", "schedule", "pid", "mpc"}
    assert min(returns["schedule"], returns["mpc"]) > returns["thermostat"]


@pytest.mark.parametrize("plant", ["dx", "room"])
def test_the_tour_runs(plant, capsys):
    runpy.run_path(str(ROOT / "envs" / f"{plant}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "for each unit of action" in printed
    assert "nan" not in printed


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_toml_parse(page):
    for arguments in commands(page):
        parse(arguments)
    for span in spans(page, "code_inline"):
        if span.content.startswith("thermogym "):
            # Running text may leave a command unfinished, or ask for its help.
            with suppress(click.MissingParameter, click.exceptions.Exit):
                parse(shlex.split(span.content)[1:])
    for block in blocks(page, "toml"):
        assert tomllib.loads(block.content)


@pytest.mark.parametrize("line", ["bnch fridge --out a", "bench fridge", "study room a.csv --out b --trees 3"])
def test_a_wrong_command_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse(line.split())


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for span in spans(page, "link_open", "image"):
        link = urlsplit(unquote(span.attrGet("href") or span.attrGet("src")))
        if not link.scheme:
            target = ((ROOT / page).parent / link.path if link.path else ROOT / page).resolve()
            assert target.exists(), link.path
            assert not link.fragment or link.fragment in anchors(target.relative_to(ROOT.resolve()).as_posix())


def test_the_readme_links_every_page_of_the_manual():
    linked = {span.attrGet("href") for span in spans("README.md", "link_open")}
    assert {page for page in PAGES if page.startswith("docs/")} <= linked


def test_each_dependency_has_a_lower_bound_and_no_cap():
    extras = [needs for extra, needs in PROJECT["optional-dependencies"].items() if extra != "dev"]
    for requirement in chain(PROJECT["dependencies"], *extras):
        assert re.fullmatch(r"[\w\[\]-]+>=[\d.]+", requirement)


def test_no_hint_asks_an_index_for_thermogym():
    """It isn't published, so that name would find nothing, or someone else's package."""
    files = [*(ROOT / page for page in PAGES), *(ROOT / "thermogym").rglob("*.py")]
    hints = [hint for file in files for hint in re.findall(r"pip install (.*)", file.read_text(encoding="utf-8"))]
    assert hints
    assert not [hint for hint in hints if re.match(r"(-\S+ )*\W*thermogym", hint)]


def test_the_version_is_the_same_everywhere():
    version = PROJECT["version"]
    assert thermogym.__version__ == version
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\n## {version}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
