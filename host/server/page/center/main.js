// Asks the host once a second, and shows the view that the address names. The address holds the search and the page too.

import { update } from "../dom.js";
import { badge, crumb, faint, heading, notice } from "../parts.js";
import { FIGURES, entryView } from "./entry.js";
import { PAGE_SIZE } from "./list.js";
import { overview } from "./overview.js";
import { resourceView } from "./resource.js";
import { ROLLOUT, rolloutView } from "./rollout.js";

const [PERIOD, SAMPLES, EVENTS_PERIOD] = [1000, 60, 5000];
const main = document.querySelector("main");
const summary = document.getElementById("summary");
const offline = document.getElementById("offline");
const samples = new Map();
let events = {};
let [round, timer, answeredAt] = [0, 0, null];

async function ask(route) {
  const response = await fetch(route, { signal: AbortSignal.timeout(10_000) });
  return response.status === 404 ? null : response.json();
}

function address() {
  const [steps, parameters] = location.hash.slice(2).split("?");
  const given = new URLSearchParams(parameters);
  const query = { search: given.get("search") ?? "", group: given.get("group") ?? "", offset: Math.max(0, Number(given.get("offset")) || 0) };
  return { steps, query };
}

/** Changes the search, the filter or the page, with no new entry in the browser's history. */
function setQuery(changes) {
  const { steps, query } = address();
  const kept = Object.entries({ ...query, ...changes }).filter(([, value]) => value);
  history.replaceState(null, "", `#/${steps}${kept.length ? `?${new URLSearchParams(kept)}` : ""}`);
}

async function list(entry, query) {
  const page = await ask(`resources?${new URLSearchParams({ ...query, entry, limit: PAGE_SIZE })}`);
  if (!query.offset || page.items.length) return page;
  query.offset = 0;
  setQuery(query);
  return list(entry, query);
}

/** Each answer costs the API server a list, so it is used for a while. */
async function eventsOf(route) {
  if (events.route !== route || Date.now() - events.at > EVENTS_PERIOD) {
    events = { route, at: Date.now(), answer: await ask(`${route}/events`) };
  }
  return events.answer;
}

const missing = (katalog, what) => [
  heading(crumb("#/", katalog.name), what),
  notice("pending", "Not found", "It does not exist, or no longer does."),
];

async function view(katalog) {
  const { steps, query } = address();
  const [name, ...key] = steps.split("/");
  if (!name) return overview(katalog, await list("", query), query);
  if (name === ROLLOUT) return rolloutView(katalog);
  const entry = katalog.crds.find((entry) => entry.name === name);
  if (!entry) return missing(katalog, name);
  if (!key.length) return entryView(katalog, entry, await list(name, query), query, samples.get(name));

  const route = ["katalog", name, "cr", ...key].join("/");
  const resource = await ask(route);
  return resource ? resourceView(katalog, entry, resource, await eventsOf(route)) : missing(katalog, key.join("/"));
}

const health = (katalog) => [
  faint(`${katalog.name} · v${katalog.runtimeVersion} · ${katalog.isKonductor ? "leading" : "standing by"}`),
  katalog.healthy ? badge("healthy", "host healthy") : badge(katalog.statusCounts.degraded || katalog.watchFailure ? "degraded" : "pending"),
];

async function refresh() {
  const own = ++round;
  clearTimeout(timer);
  try {
    const katalog = await ask("katalog");
    for (const entry of katalog.crds) {
      samples.set(entry.name, [...(samples.get(entry.name) ?? []), FIGURES.map(([, read]) => read(entry))].slice(-SAMPLES));
    }
    const nodes = await view(katalog);
    if (own !== round) return;
    update(summary, health(katalog));
    update(main, nodes);
    document.title = `${katalog.name} · Konsort`;
    answeredAt = new Date();
    offline.hidden = true;
  } catch {
    if (own !== round) return;
    const since = answeredAt ? ` What is below is from ${answeredAt.toLocaleTimeString()}, and may no longer be true.` : "";
    update(offline, [document.createTextNode(`The host does not answer.${since}`)]);
    update(summary, [badge("degraded", "no answer")]);
    offline.hidden = false;
  }
  main.classList.toggle("stale", !offline.hidden);
  timer = setTimeout(refresh, PERIOD);
}

addEventListener("hashchange", () => {
  main.replaceChildren();
  main.focus();
  refresh();
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("input");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});
main.addEventListener("input", ({ target }) => {
  setQuery({ search: target.value.trim().toLowerCase(), offset: 0 });
  refresh();
});
main.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button || button.ariaDisabled === "true") return;
  const { group, offset } = button.dataset;
  setQuery(group ? { group: button.ariaPressed === "true" ? "" : group, offset: 0 } : { offset: Number(offset) });
  refresh();
});
refresh();
