// The what-if page: sends the question, and draws the answer beside the live trend.

import { charts } from "./charts.js";

const [chart] = charts;
const form = document.getElementById("question");

form.addEventListener("collect", ({ detail: body }) => {
  const typed = [...form.querySelectorAll("[data-input]")].filter((field) => field.value !== "");
  body.inputs = Object.fromEntries(typed.map((field) => [field.dataset.input, field.valueAsNumber]));
  body.lost = [...form.querySelectorAll("[data-lost]:checked")].map((box) => box.dataset.lost);
});

form.addEventListener("answered", ({ detail: answer }) => {
  chart.whatIf = answer;
  chart.query.seconds = Math.max(answer.leads.at(-1) / 2, 60);
  chart.show();
  const table = document.querySelector("#answer tbody");
  table.replaceChildren();
  for (const [name, sensor] of Object.entries(answer.sensors)) {
    const levels = [sensor.mean[0], Math.max(...sensor.mean), sensor.mean.at(-1)].map(
      (level) => `${level.toFixed(1)} ${sensor.unit}`,
    );
    const row = table.insertRow();
    for (const text of [name, ...levels, sensor.reaches_limit]) row.insertCell().textContent = text;
  }
});
