// Draws each `.chart` from the query in its `data-query`, keeps it current, and fetches finer data after a zoom.

import { call } from "./actions.js";
import { figure } from "./figure.js";

const LEAST_WAIT_MS = 2000;

/** A time from Plotly's axis or from a date field, in seconds. */
export const seconds = (time) =>
  typeof time === "number" ? time : new Date(time.replace(" ", "T").padEnd(16, "T00:00")).getTime() / 1000;

export function address(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return `${path}?${new URLSearchParams(pairs)}`;
}

class Chart {
  #turn = 0;
  #due = Infinity;
  #held = false; // a redraw would end the drag of a zoom

  constructor(element) {
    this.element = element;
    this.query = JSON.parse(element.dataset.query);
    this.zoom = null;
    this.whatIf = null;
    element.addEventListener("pointerdown", () => (this.#held = true));
    for (const name of ["pointerup", "pointercancel"]) document.addEventListener(name, () => (this.#held = false));
    document.addEventListener(
      "refreshed",
      () => Date.now() >= this.#due && !this.#held && !document.hidden && this.load(),
    );
    this.load();
  }

  /** Show another span, or (with no arguments) the chart's own again. */
  show(start, end) {
    this.zoom = start === undefined ? null : { start: Math.max(start, 0), end: Math.max(end, start + 1, 1) };
    return this.load();
  }

  async load() {
    const turn = ++this.#turn;
    this.#due = Infinity;
    const points = Math.min(Math.ceil(this.element.clientWidth / 2) || 500, 1000);
    const problem = this.element.nextElementSibling;
    try {
      const trend = await call("GET", address("/api/trend", { ...this.query, ...this.zoom, points }));
      if (turn !== this.#turn) return;
      await this.#draw(trend);
      problem.textContent = trend.time.length ? "" : "Nothing was recorded in this span.";
      if (trend.end >= trend.now) this.#due = Date.now() + Math.min(Math.max(LEAST_WAIT_MS, 100 * trend.step_s), 60000);
    } catch (error) {
      problem.textContent = error.message;
      this.#due = Date.now() + LEAST_WAIT_MS;
    }
  }

  async #draw(trend) {
    const { data, layout } = figure(trend, { height: Number(this.element.dataset.height), whatIf: this.whatIf });
    const first = !this.trend;
    this.trend = trend;
    if ("fixed" in this.element.dataset) layout.xaxis.fixedrange = true;
    await Plotly.react(this.element, data, layout, {
      displayModeBar: false,
      responsive: true,
      doubleClick: false,
      showTips: false,
    });
    if (first) {
      this.element.on("plotly_doubleclick", () => this.show());
      this.element.on("plotly_relayout", (change) => {
        if ("xaxis.range[0]" in change || "xaxis.range[1]" in change)
          this.show(...this.element.layout.xaxis.range.map(seconds));
      });
    }
    this.element.dispatchEvent(new Event("drawn"));
  }
}

export const charts = [...document.querySelectorAll(".chart")].map((element) => new Chart(element));
