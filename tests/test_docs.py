"""The manual's code runs and its commands parse, and so do the last release's. `make docs` checks the links."""

import re
import runpy
import shlex
import shutil
import tomllib
from contextlib import suppress
from itertools import chain
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import thermogym
from thermogym import demo, studies
from thermogym.agents.rules import tuning
from thermogym.bench import runner
from thermogym.calibration import fitting
from thermogym.cli import main
from thermogym.model_zoo import simulate_dx, simulate_household

ROOT = Path(__file__).parents[1]
RELEASED = "tests/released/4bc2c5b/manual"
PAGES = {
    path.relative_to(ROOT).as_posix(): MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))
    for folder in (".", "docs", "model_zoo", "benchmarks", RELEASED)
    for path in sorted((ROOT / folder).glob("*.md"))
}
MANUAL = [page for page in PAGES if page.startswith("docs/") or page in ("README.md", "CONTRIBUTING.md")]
FIRST_COMPARISON, LOG_TO_REPORT = "docs/first-comparison.md", "docs/log-to-report.md"
NEW_PLANT = "docs/adding-a-plant.md"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DRAWS, EPISODES = 200, 4
SHORT = {"settings": ["episode_hours=3"]}
SMALL_OPTIONS = {"train": SHORT | {"steps": 1}, "bench": SHORT | {"episodes": EPISODES, "jobs": 0}}


def blocks(page, *languages):
    return [token for token in PAGES[page] if token.type in ("fence", "code_block") and token.info in languages]


def spans(page, kind):
    return [child for token in PAGES[page] for child in token.children or [] if child.type == kind]


def commands(*shell_blocks):
    """The arguments of each `thermogym` line."""
    text = "".join(block.content for block in shell_blocks).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in re.findall(r"^thermogym (.*)", text, re.MULTILINE)]


def parse(arguments):
    command, context = main, click.Context(main)
    while isinstance(command, click.Group) and arguments:
        _, command, arguments = command.resolve_command(context, arguments)
    if not isinstance(command, click.Group):
        command.make_context(command.name, arguments)


def follow(page, steps):
    """Run these blocks of a page in order. Those in Python share their names."""
    names = {"__name__": "__main__"}
    for block in steps:
        if block.info == "python":
            exec(compile("\n" * (block.map[0] + 1) + block.content, ROOT / page, "exec"), names)
        for arguments in commands(block):
            result = CliRunner().invoke(main, arguments, catch_exceptions=False, default_map=SMALL_OPTIONS)
            assert result.exit_code == 0, result.output


def python_to_run(page):
    """A released page stops where today's manual repeats the rest of it. Earlier blocks may define names for it."""
    steps = blocks(page, "python")
    todays = {block.content for other in MANUAL for block in blocks(other, "python")}
    while page.startswith(RELEASED) and steps and steps[-1].content in todays:
        steps.pop()
    return [] if page in (FIRST_COMPARISON, LOG_TO_REPORT, NEW_PLANT) else steps


def small_log(minutes=None, seed=0):
    """In place of every simulated fridge, so that the fits share their compiled code."""
    return simulate_household(2 * 1440, seed)[demo.COLUMNS][::3].reset_index(drop=True)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    small_log().to_csv(folder / "log.csv", index=False)
    small_log(seed=1)[:100].to_csv(folder / "later.csv", index=False)
    return folder


@pytest.fixture
def reader(stand_ins, near_the_mode, tmp_path, monkeypatch):
    """A folder with the files that the manual speaks of, in which every job is small. Sampling has its own tests."""
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    fit, study, run = fitting.fit, studies.study, runner.run
    few = {"fridge": {"draws": 40, "trees": 2, "candidates": 1}}
    monkeypatch.setattr(fitting, "fit", lambda *given, **named: fit(*given, **named | {"draws": DRAWS}))
    monkeypatch.setattr(studies, "study", lambda plant, *a, **named: study(plant, *a, **few.get(plant, {}) | named))
    monkeypatch.setattr(thermogym.bench, "run", lambda *given, **named: run(*given, **{"episodes": EPISODES} | named))
    monkeypatch.setattr(thermogym.model_zoo, "simulate_household", small_log)
    monkeypatch.setattr(thermogym.model_zoo, "simulate_dx", lambda rows: simulate_dx(rows=3000))
    monkeypatch.setattr(tuning, "EPISODES_AT_ONCE", 512)
    monkeypatch.setattr(tuning.search, "__defaults__", (0.25, 0))
    # No other test may meet a thermostat that was tuned so roughly.
    monkeypatch.setattr(tuning, "_TUNED", {})


@pytest.mark.filterwarnings("ignore:.*worse than a roughly tuned thermostat")
@pytest.mark.parametrize("page", [FIRST_COMPARISON, LOG_TO_REPORT])
def test_a_tutorial_leads_to_its_report_and_its_picture(page, reader):
    follow(page, blocks(page, "python", "sh"))
    assert "my-agent" in Path("results/report.html").read_text(encoding="utf-8")
    [picture] = spans(page, "image")
    assert Path(picture.attrGet("src")).exists()


@pytest.mark.parametrize("page", ["README.md", f"{RELEASED}/README.md"])
def test_the_readmes_path_from_a_log_is_the_one_that_the_tutorial_runs(page):
    ran = commands(*blocks(LOG_TO_REPORT, "sh"))
    shown = commands(*blocks(page, "sh"))
    assert [arguments[0] for arguments in shown[-3:]] == ["fit", "train", "bench"]
    for arguments in shown:
        assert arguments in [each[: len(arguments)] for each in ran]


def test_the_tutorial_on_adding_a_plant_shows_the_example_whole():
    """The example has tests of its own, which install it, check it, fit it and compare controllers on it."""
    *module, check = (block.content for block in blocks(NEW_PLANT, "python"))
    [project] = blocks(NEW_PLANT, "toml")
    example = ROOT / "examples" / "water-heater"
    assert re.findall(".+", "".join(module)) == re.findall(".+", (example / "water_heater.py").read_text("utf-8"))
    assert project.content == (example / "pyproject.toml").read_text("utf-8")
    assert 'thermogym.testing.check_plant("water-heater")' in check


@pytest.mark.parametrize("page", [page for page in PAGES if python_to_run(page)])
def test_python_blocks_run(page, reader):
    follow(page, python_to_run(page))


@pytest.mark.parametrize("plant", ["dx", "room"])
def test_the_tour_runs(plant, capsys):
    runpy.run_path(str(ROOT / "envs" / f"{plant}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "for each unit of action" in printed
    assert "nan" not in printed


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_toml_parse(page):
    for arguments in commands(*blocks(page, "", "sh")):
        parse([word.replace("water-heater", "fridge") for word in arguments])  # the example isn't installed here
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


def test_the_manual_is_short():
    files = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").rglob("*.md")]
    assert sum(len(file.read_text(encoding="utf-8").split()) for file in files) <= 16_000


def test_the_readme_links_every_page_of_the_manual():
    assert set(MANUAL) - {span.attrGet("href") for span in spans("README.md", "link_open")} == {"README.md"}


def test_the_code_names_only_pages_that_exist():
    files = [file for folder in ("thermogym", "benchmarks", "model_zoo") for file in (ROOT / folder).rglob("*.py")]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", file.read_text(encoding="utf-8"))}
    assert named and named <= set(MANUAL)


def test_each_dependency_has_a_lower_bound_and_no_cap():
    extras = [needs for extra, needs in PROJECT["optional-dependencies"].items() if extra not in ("dev", "docs")]
    for requirement in chain(PROJECT["dependencies"], *extras):
        assert re.fullmatch(r"[\w\[\]-]+>=[\d.]+", requirement)


def test_no_hint_asks_an_index_for_thermogym():
    """It isn't published, so that name would find nothing, or someone else's package."""
    files = [*(ROOT / page for page in PAGES), *(ROOT / "thermogym").rglob("*.py")]
    hints = [hint for file in files for hint in re.findall(r"pip install (.*)", file.read_text(encoding="utf-8"))]
    assert hints
    assert not [hint for hint in hints if re.match(r"(-\S+ )*['\"]?thermogym", hint)]


def test_the_version_is_the_same_everywhere():
    version = PROJECT["version"]
    assert thermogym.__version__ == version
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\n## {version}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
