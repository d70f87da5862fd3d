"""MkDocs hooks. They add the pages that lie outside docs/, and fill in the tables that come from the code."""

import inspect
import posixpath
import re
from importlib import import_module
from pathlib import Path

from mkdocs.structure.files import File
from pygments.formatters import HtmlFormatter

from thermogym.bench.suite.tasks import chosen, reasons
from thermogym.data.roles import ROLES, units_of
from thermogym.plant import find_plant, registered_plants
from thermogym.tasks import make_task

ROOT = Path(__file__).parents[1]
CARD_FOLDERS = ("model_zoo", "benchmarks")
OUTSIDE_DOCS = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "LICENSE", "CITATION.cff"] + [
    path.relative_to(ROOT).as_posix()
    for folder in CARD_FOLDERS
    for path in sorted((ROOT / folder).iterdir())
    if path.suffix in (".md", ".png", ".csv")
]


def on_config(config):
    """A section of the navigation that names a folder of cards lists them all."""
    for section in config.nav:
        for title, folder in section.items():
            if folder in CARD_FOLDERS:
                section[title] = [path for path in OUTSIDE_DOCS if path.startswith(folder) and path.endswith(".md")]


def on_files(files, config):
    for path in OUTSIDE_DOCS:
        files.append(File(path, str(ROOT), config.site_dir, config.use_directory_urls))
    files.append(File.generated(config, "pygments.css", content=HtmlFormatter().get_style_defs(".highlight")))


def on_page_markdown(markdown, page, **_):
    """Links are written to work in the repository, where the manual lies one folder deeper than on the site."""
    in_repository = Path(page.file.abs_src_path).parent.relative_to(ROOT).as_posix()
    on_site = posixpath.dirname(page.file.src_uri) or "."

    def moved(link):
        target = posixpath.normpath(posixpath.join(in_repository, link[0]))
        return posixpath.relpath(target.removeprefix("docs/"), on_site)

    markdown = re.sub(r"(?<=\]\()[^):#\s]+(?=[)#])", moved, markdown)
    return re.sub(r"<!-- generated: (\w+)(.*?) -->", lambda mark: GENERATED[mark[1]](*mark[2].split()), markdown)


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def code(names, joint=", "):
    return joint.join(f"`{name}`" for name in names)


def models(plant):
    tasks = {name: make_task(plant, model=f"{plant}/{name}") for name in find_plant(plant).models}
    rows = [
        [
            f"`{name}`",
            f"{task.step_s:g}&nbsp;s",
            f"{task.episode_steps * task.step_s / 3600:g} h",
            ", ".join(f"`{control.name}`" + " (on/off)" * control.on_off for control in task.controls),
            ", ".join(f"`{role}` {low:.3g} to {high:.3g}" for role, (low, high) in task.bands.items()),
            f"{task.accounts.typical_power_w:,.0f} W",
        ]
        for name, task in tasks.items()
    ]
    return table(["Model", "Step", "Episode", "Actions", "Bands in °C", "Typical power"], rows)


def actions(plant):
    rows = [
        [f"`{c.name}`", f"{c.threshold:g}", f"{c.low:.3g} to {c.high:.3g}", ", ".join(f"{x:.4g}" for x in c.levels)]
        for c in make_task(plant).controls
    ]
    return table(["Action", "Off up to", "Running level", "Discrete levels"], rows)


def observations(plant):
    rows = [
        [f"`{r.name}`", r.unit, *(f"{float(f'{value:.3g}'):g}" for value in (r.centre, r.scale)), r.meaning]
        for r in make_task(plant).observations
    ]
    return table(["Observation", "Unit", "Centre", "Scale", "Meaning"], rows)


def suite():
    rows = [
        [
            f"`{name}`",
            f"`{keywords['model']}`",
            make_task(env, **keywords).model.source,
            f"{keywords['episode_hours']}&nbsp;h",
            reasons()[name],
        ]
        for name, env, keywords in chosen(None)
    ]
    return table(["Task", "Model", "Fitted to", "Episode", "Why"], rows)


def roles():
    logs = {name: plant.log for name, plant in registered_plants().items() if plant.log}
    rows = [
        [name, "; ".join(code(need, " or ") for need in log.needed).replace(" with ", "` with `"), code(log.optional)]
        for name, log in logs.items()
    ]
    return table(["Plant", "Needed", "Optional"], rows)


def units():
    sharing = {}
    for role in ("time", *ROLES):
        sharing.setdefault(tuple(units_of(role)), []).append(role)
    rows = [[code(names), code(known[:1]), code(known[1:])] for known, names in sharing.items()]
    return table(["Roles", "Default unit", "Other units"], rows)


def api(module_name, *only):
    """Each public name is documented from where it is defined, as many are imported only on first use."""
    module, entries = import_module(module_name), []
    defined_here = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module_name]
    public = [*getattr(module, "__all__", defined_here), *getattr(module, "_EXPORTS", ())]
    for name in only or dict.fromkeys(public):
        value = getattr(module, name)
        if not name.startswith("_") and (inspect.isclass(value) or inspect.isfunction(value)):
            entries.append(f"::: {value.__module__}.{value.__qualname__}\n")
    return "\n".join(entries)


def example(name):
    return f"```python\n{(ROOT / 'examples' / f'{name}.py').read_text(encoding='utf-8')}```"


GENERATED = {make.__name__: make for make in (models, actions, observations, suite, roles, units, api, example)}
