"""Compare the controllers of 1,000 of each default plant. It prints fleets.md's tables, and draws the manual's picture.

python benchmarks/fleets.py
"""

from pathlib import Path

from loky import cpu_count

import thermogym
from thermogym.bench.fleet import findings, report
from thermogym.bench.suite.tables import as_markdown

ROOT, SIZE = Path(__file__).resolve().parents[1], 1000
SCENARIOS = {"fridge": ["tracking", "peak-cap", "time-of-use"], "room": ["tracking", "peak-cap"]}
SCENARIOS["dx"] = SCENARIOS["room"]


def main() -> None:
    for plant, scenarios in SCENARIOS.items():
        out = ROOT / "build" / "fleets" / plant
        found = thermogym.bench.run(plant, out, fleet=SIZE, scenario=scenarios, jobs=cpu_count(), progress=True)
        for scenario, results in found.items():
            print(
                f"### {plant}, `{scenario}`\n\n{findings.headline(results)}\n\n{as_markdown(findings.ranking(results))}"
            )
        if plant == "fridge":
            print(
                f"{findings.shedding_method(found['peak-cap'])}\n\n{as_markdown(findings.shedding(found['peak-cap']))}"
            )
            report.power(found["peak-cap"]).savefig(
                ROOT / "docs/pictures/fleet.png", dpi=80, metadata={"Software": None}
            )


if __name__ == "__main__":
    main()
