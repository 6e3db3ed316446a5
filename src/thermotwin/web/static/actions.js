// Sends a form or a button with `data-api="METHOD /path"` to the JSON API, and shows the answer.
// `data-body` holds fixed JSON fields, `data-confirm` a question to ask first, `data-then` a page to go to.
// On success the element gets an `answered` event; before sending, a `collect` event may add to the body.

import { refresh } from "./live.js";

let fading;

function toast(text, failed = false) {
  const box = document.getElementById("toast");
  box.textContent = failed ? `✕ ${text}` : text;
  box.classList.toggle("failed", failed);
  clearTimeout(fading);
  fading = setTimeout(() => (box.textContent = ""), failed ? 20000 : 6000);
}

/** Call the API. Throws an Error whose message is fit to show. */
export async function call(method, path, body) {
  const headers = { "X-CSRF-Token": document.body.dataset.csrf };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw new Error("The dashboard does not answer. Check the machine itself.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok)
    throw new Error(answer.detail ?? `The dashboard answered ${response.status} ${response.statusText}.`);
  return answer;
}

/** The named fields inside an element. A blank number or choice is left out. */
export function fields(element) {
  const values = {};
  for (const field of element.querySelectorAll(":is(input, select)[name]")) {
    const numeric = field.type === "number" || "number" in field.dataset;
    if (field.value !== "") values[field.name] = numeric ? Number(field.value) : field.value;
  }
  return values;
}

async function send(source, button) {
  const { api, body: fixed, confirm: question, then } = source.dataset;
  // A stop is never held back, not even by another stop that is still on its way.
  if (button.ariaBusy && !button.classList.contains("stop")) return;
  if (question && !confirm(question)) return;
  const body =
    source.enctype === "multipart/form-data"
      ? new FormData(source)
      : { ...fields(source), ...JSON.parse(fixed ?? "{}") };
  source.dispatchEvent(new CustomEvent("collect", { detail: body }));
  button.ariaBusy = "true";
  try {
    const answer = await call(...api.split(" "), body);
    if (then) return location.assign(then);
    if (answer.message) toast(answer.message);
    if ("clear" in source.dataset) source.reset();
    source.dispatchEvent(new CustomEvent("answered", { detail: answer, bubbles: true }));
    await refresh();
  } catch (error) {
    toast(error.message, true);
  } finally {
    button.ariaBusy = null;
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-api]");
  if (button) send(button, button);
});

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.api) return;
  event.preventDefault();
  send(event.target, event.submitter ?? event.target.querySelector("button"));
});

// `data-show="ID"` puts an answer's fields into that element's `data-field` children, and reveals it.
document.addEventListener("answered", ({ target, detail }) => {
  const box = document.getElementById(target.dataset.show);
  if (!box) return;
  for (const slot of box.querySelectorAll("[data-field]")) slot.textContent = detail[slot.dataset.field];
  box.hidden = false;
});
