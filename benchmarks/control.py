"""The default controller beside the heater paper's and the best-tuned PID, on the paper's simulated plant.

With a file name as its argument, it also draws the plot of docs/heater-paper.md, which needs Chromium.
"""

import itertools
import shutil
import sys
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import differential_evolution

from benchmarks.measure import table
from thermotwin.core.asset import Asset
from thermotwin.machines.block import HEATERS, Block, commissioning, steady
from thermotwin.machines.machine import record
from thermotwin.machines.modelled import Modelled
from thermotwin.report.figures import PALETTE, add_line, panels
from thermotwin.scenarios.compare import Outcome, compare
from thermotwin.scenarios.plants import machine_of, network_of, paper_asset
from thermotwin.scenarios.tuning import tune

CYCLES, HOLD_S, BAND = (100, 105, 100, 105, 100), 2000, 0.25
NAMES = ("default", "pid-paper", "pid-bp", "pid-lm", "pid-bp-printed", "pid-lm-printed")
CORNERS = list(itertools.product((0.7, 1.3), (0.7, 1.3), (0.55, 1.45)))  # gain, time constant, delay
BEST = "best-tuned PID"


def changed(asset: Asset, part: str, **keys: float) -> Asset:
    tables = asset.to_table()
    tables["channels"]["u"][part] = tables["channels"]["u"].get(part, {}) | keys
    return Asset.from_table(tables)


def best_pid() -> Asset:
    """The gains that settle soonest on the exact plant, relative to the limits, by a global search."""

    def tuned(logs: np.ndarray) -> Asset:
        return changed(paper_asset(), "loop", **dict(zip(("kp", "ti_s", "td_s"), np.exp(logs).tolist(), strict=True)))

    def cost(logs: np.ndarray) -> float:
        # A narrower band, so that the winner does not owe its place to one run's noise.
        (outcome,) = compare(tuned(logs), ["pid"], CYCLES[:3], hold_s=600, band=0.7 * BAND)
        return sum(min(step.settling_s, 600) / step.limit_s for step in outcome.steps)

    bounds = np.log([(1, 12), (20, 5000), (0.05, 10)])
    return tuned(differential_evolution(cost, bounds, popsize=6, maxiter=15, polish=False, rng=0).x)


def wrong_plant(gain: float, time_constant: float, delay: float) -> Modelled:
    zone = network_of(paper_asset()).zones[0]
    keys = {"gain": zone.gain * gain, "time_constant": zone.time_constant * time_constant, "delay": zone.delay * delay}
    return machine_of(changed(paper_asset(), "process", **keys), seed=0)


def row(label: str, asset: Asset, name: str) -> tuple[Outcome, list[str]]:
    (outcome,) = compare(asset, [name], CYCLES, hold_s=HOLD_S, band=BAND)
    worst = max(
        step.overshoot
        for corner in CORNERS
        for step in compare(asset, [name], CYCLES[:3], hold_s=1000, machine=partial(wrong_plant, *corner))[0].steps
    )
    cells = [f"{step.settling_s:.0f}".replace("inf", "never") for step in outcome.steps]
    cells += [f"{max(step.overshoot for step in outcome.steps):.2f}", f"{worst:.2f}", f"{outcome.chatter:.2f}"]
    cells += ["" if outcome.pid_share is None else f"{outcome.pid_share:.0%}"]
    return replace(outcome, controller=label), [label, *cells]


def on_the_block() -> str:
    log = record(Block(), 2400, 2, drive=commissioning()).log
    asset = tune(log, HEATERS, commands=(0, 25), period_s=1.0).asset
    steps = compare(asset, ["default"], CYCLES[:2], hold_s=1500, machine=Block)[0].steps
    flat_out = record(Block(), 1500, drive=steady(25)).truth
    full_s = max(np.argmax(flat_out[sensor] >= 99.5) for sensor in HEATERS.values())
    return (
        f"On the block, from its log: heat-up in {steps[0].settling_s:.0f} s, where full heat needs {full_s} s; "
        f"overshoot {max(step.overshoot for step in steps):.2f} °C."
    )


def draw(outcomes: list[Outcome], path: str) -> None:
    """The end of the heat-up, then the last cycle, where the networks have had longest to learn."""
    from playwright.sync_api import sync_playwright

    figure = panels("0 → 100 °C, from 345 s", "100 → 105 °C", "105 → 100 °C", heights=(170, 170, 130))
    for index, outcome in reversed(list(enumerate(outcomes))):
        run = outcome.run
        for panel, begins in ((1, 345), (2, 3 * HOLD_S), (3, 4 * HOLD_S)):
            rows = (run.time >= begins) & (run.time <= begins + 200)
            line = {"color": PALETTE[index], "width": 2.4 if index == 0 else 1.3}
            add_line(
                figure, run.time[rows] - begins, run.temperatures["t"][rows], outcome.controller, panel=panel, **line
            )
            figure.data[-1].update(showlegend=panel == 1, legendrank=index)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(figure.update_layout(width=1000).to_html(config={"staticPlot": True}))
        page.locator(".main-svg").first.screenshot(path=path)


def main() -> None:
    tuned = best_pid()
    entries = [(f"`{name}`", paper_asset(), name) for name in NAMES]
    entries.insert(1, (BEST, tuned, "pid"))
    outcomes, lines = zip(*(row(*entry) for entry in entries), strict=True)
    steps = [f"to {setpoint}, s" for setpoint in CYCLES]
    others = ["Overshoot, °C", "On wrong models, °C", "Chatter, V", "PID's share"]
    limits = ["Full heat, or none", *(f"{step.limit_s:.0f}" for step in outcomes[0].steps), *[""] * len(others)]
    table(["Controller", *steps, *others], [limits, *lines])
    loop = tuned.channels["u"].loop
    print(f"The {BEST}: kp {loop.kp:.3g}, ti {loop.ti_s:.4g} s, td {loop.td_s:.2g} s.")
    print(on_the_block())
    if sys.argv[1:]:
        draw([replace(each, controller=each.controller.strip("`")) for each in outcomes], sys.argv[1])


if __name__ == "__main__":
    main()
