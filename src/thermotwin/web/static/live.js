// Keeps a page current: fetches it again each second, and patches the parts that are marked `data-live`.

const EVERY_MS = 1000;
const SILENT_MS = 3000; // with no answer for this long, nothing on the page can be trusted

let answered = Date.now();
let asked = 0;
let shown = 0;

/** Unix seconds as the browser's local time, in the form that people and Plotly both read. */
export function localTime(seconds) {
  const offsetMs = new Date(seconds * 1000).getTimezoneOffset() * 60000;
  return new Date(seconds * 1000 - offsetMs).toISOString().slice(0, 23).replace("T", " ");
}

function localise(root) {
  const today = localTime(Date.now() / 1000).slice(0, 11);
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.textContent = localTime(Date.parse(time.dateTime) / 1000)
      .slice(0, 19)
      .replace(today, "");
  }
}

/** Make `node` like `fresh` in place, so that the focus, typed text and open details stay. */
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-busy") continue;
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
    else if (node.getAttribute(name) !== fresh.getAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
  }
  // An element with an id never turns into another: the button under a finger stays that alarm's button.
  const unused = new Set(node.childNodes);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = [...unused].find((old) => old.nodeName === child.nodeName && old.id === child.id);
    if (!match) return child;
    unused.delete(match);
    patch(match, child);
    return match;
  });
  for (const old of unused) old.remove();
  wanted.forEach((child, index) => {
    if (node.childNodes[index] !== child) node.insertBefore(child, node.childNodes[index] ?? null);
  });
}

export async function refresh() {
  const turn = ++asked;
  let page;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    if (response.redirected) return location.assign(response.url); // the login has ended
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return; // `watch` shows it
  }
  if (turn < shown || !page.getElementById("status")) return;
  if (page.querySelector("main").className !== document.querySelector("main").className) return location.reload();
  [shown, answered] = [turn, Date.now()];
  localise(page);
  document.title = page.title;
  document.body.dataset.csrf = page.body.dataset.csrf;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) patch(part, fresh);
  }
  watch();
  document.dispatchEvent(new Event("refreshed"));
}

function watch() {
  const silent = Date.now() - answered > SILENT_MS;
  document.body.classList.toggle("offline", silent);
  const banner = document.getElementById("offline");
  if (silent && banner.hidden) {
    const since = localTime(answered / 1000).slice(11, 19);
    banner.textContent = `No connection to the dashboard since ${since}. What this page shows is out of date.`;
  }
  banner.hidden = !silent;
}

async function poll() {
  await refresh();
  setTimeout(poll, EVERY_MS);
}

localise(document);
setTimeout(poll, EVERY_MS);
setInterval(watch, 500);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
