// The control page's profile editor.

import { fields } from "./actions.js";

const form = document.getElementById("profile");
const steps = form?.querySelector(".steps");

form?.addEventListener("click", ({ target }) => {
  if (target.name === "add") steps.append(steps.lastElementChild.cloneNode(true));
  if (target.name === "remove" && steps.children.length > 1) target.closest(".row").remove();
});

form?.addEventListener("collect", ({ detail: body }) => {
  body.segments = [...steps.children]
    .map(fields)
    .map(({ soak_min = 0, ...step }) => ({ ...step, soak_s: 60 * soak_min }));
  for (const name of ["setpoint", "ramp_per_min", "soak_min"]) delete body[name];
});
