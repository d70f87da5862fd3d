"""A chart of the episode so far, drawn from any task's bands and controls."""

from typing import Any

import numpy as np

from thermogym.data.series import HOUR_S
from thermogym.physics.values import Values
from thermogym.tasks.task import Task

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
# These belong to an instant, and all else holds for a step.
READINGS = ("_temp", "_rh")


class Chart:
    """Keeps each step's quantities for `count` environments, and draws one's in panels over the episode's hours."""

    def __init__(self, task: Task, count: int = 1) -> None:
        self._task, self._count = task, count
        self._panels = task.chart_panels()
        self._figure: Any = None
        self._history: dict[str, list[np.ndarray]] = {name: [] for names in self._panels.values() for name in names}
        self._tops: dict[str, list[np.ndarray]] = {role: [] for role in task.bands}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_figure": None}

    def rewind(self, step: int) -> None:
        """Keep the steps before this one. Any that it never saw are left blank."""
        for rows in (*self._history.values(), *self._tops.values()):
            rows[step:] = [np.full(self._count, np.nan)] * (step - len(rows))

    def record(self, quantities: Values) -> None:
        for name, values in self._history.items():
            values.append(np.full(self._count, quantities[name]))
        for role, tops in self._tops.items():
            tops.append(np.full(self._count, quantities.get(f"{role}_high", self._task.bands[role][1])))

    def draw(self, index: int = 0) -> np.ndarray:
        history = {name: [row[index] for row in rows] for name, rows in self._history.items()}
        tops = {role: [row[index] for row in rows] for role, rows in self._tops.items()}
        if self._figure is None:
            self._lay_out()
        for axes, names in zip(self._figure.axes, self._panels.values(), strict=True):
            for line, name in zip(axes.lines, names, strict=True):
                values = history[name]
                line.set_data(
                    np.arange(len(values) + 1) * (self._task.step_s / HOUR_S), (values[:1] or [np.nan]) + values
                )
            shown = [value for name in names for value in (*history[name], *tops.get(name, ())) if np.isfinite(value)]
            shown += [value for name in names for value in self._task.bands.get(name, ())]
            shown += [] if shown and names[0].endswith(READINGS) else [0.0]
            for shade, role in zip(axes.patches, [name for name in names if name in tops], strict=True):
                # A top that moves is known only so far.
                low, high = self._task.bands[role]
                rest = low if f"{role}_high" in self._task.observation_names else high
                shade.set_data(tops[role] + [rest] * (self._task.episode_steps - len(tops[role])))
            margin = 0.1 * (max(shown) - min(shown) or 1.0)
            axes.set_ylim(min(shown) - margin, max(shown) + margin)
        self._figure.canvas.draw()
        return np.array(self._figure.canvas.buffer_rgba())[..., :3].copy()

    def _lay_out(self) -> None:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        task = self._task
        self._figure = Figure(figsize=(8, 7.2), dpi=100)
        FigureCanvasAgg(self._figure)
        spacing = {"left": 0.12, "right": 0.81, "top": 0.98, "bottom": 0.08, "hspace": 0.15}
        column = self._figure.subplots(len(self._panels), sharex=True, gridspec_kw=spacing)
        for axes, (label, names) in zip(column, self._panels.items(), strict=True):
            for index, name in enumerate(names):
                colour, style = COLOURS[index % len(COLOURS)], "default" if name.endswith(READINGS) else "steps-pre"
                axes.plot([], [], color=colour, linewidth=1.2, drawstyle=style, label=name)
                if name in task.bands:
                    (low, high), hours = task.bands[name], np.arange(task.episode_steps + 1) * (task.step_s / HOUR_S)
                    tops = np.full(task.episode_steps, high)
                    axes.stairs(tops, hours, baseline=low, fill=True, color=colour, alpha=0.12, linewidth=0)
            axes.set_ylabel(label, parse_math=False)
            axes.spines[["top", "right"]].set_visible(False)
            for text in axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9).get_texts():
                text.set_parse_math(False)
        self._figure.align_ylabels()
        column[-1].set(xlim=(0, task.episode_steps * task.step_s / HOUR_S), xlabel="hours into the episode")
