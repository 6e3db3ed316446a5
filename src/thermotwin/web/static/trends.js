// The trends page: which channels, which span, and the CSV of both.

import { address, charts, seconds } from "./charts.js";
import { localTime } from "./live.js";

const [chart] = charts;
const span = document.getElementById("span");
const presets = document.querySelectorAll("[data-seconds]");

document.getElementById("channels").addEventListener("change", (event) => {
  const ticked = [...event.currentTarget.querySelectorAll(":checked")].map((box) => box.value);
  if (!ticked.length) return event.target.click(); // a plot needs a channel
  chart.query.channel = ticked;
  history.replaceState(null, "", address("/trends", { machine: chart.query.machine, channel: ticked }));
  chart.load();
});

for (const button of presets) {
  button.addEventListener("click", () => {
    chart.query.seconds = Number(button.dataset.seconds);
    chart.show();
  });
}

for (const button of document.querySelectorAll("[data-move]")) {
  button.addEventListener("click", () => {
    const { start, end } = chart.zoom ?? chart.trend;
    chart.show(...button.dataset.move.split(" ").map((share) => start + share * (end - start)));
  });
}

span.addEventListener("submit", (event) => {
  event.preventDefault();
  chart.show(
    ...[span.start, span.end].map((field) => (field.type === "number" ? field.valueAsNumber : seconds(field.value))),
  );
});

chart.element.addEventListener("drawn", () => {
  const { start, end, dated, lines } = chart.trend;
  for (const button of presets)
    button.ariaPressed = !chart.zoom && Number(button.dataset.seconds) === chart.query.seconds;
  if (!span.contains(document.activeElement)) {
    [span.start.value, span.end.value] = [start, end].map((time) =>
      dated ? localTime(time).slice(0, 19) : Math.round(time),
    );
  }
  document.getElementById("following").textContent = chart.zoom
    ? "A fixed span. Pick a length to follow the present again."
    : "Following the present.";
  const kind = [...new Set(["reading", ...lines.flatMap((line) => Object.keys(line.values))])];
  document.getElementById("csv").href = address("/api/readings.csv", {
    ...chart.query,
    seconds: null,
    start,
    end,
    kind,
  });
});
