// Asks the host once a second, and shows the view that the address names.

import { update } from "./dom.js";
import { FIGURES, entryView, missing, overview, resourceView, summary } from "./views.js";

const [PERIOD, SAMPLES, PAGE_SIZE] = [1000, 60, 25];
const main = document.querySelector("main");
const samples = new Map();
let query = { search: "", offset: 0, size: PAGE_SIZE };
let [round, timer] = [0, 0];

async function ask(...steps) {
  const response = await fetch(["katalog", ...steps].join("/"), { signal: AbortSignal.timeout(10_000) });
  return response.status === 404 ? null : response.json();
}

async function view(katalog) {
  const [name, ...key] = location.hash.slice(2).split("/");
  if (!name) return overview(katalog);
  const entry = katalog.crds.find((entry) => entry.name === name);
  if (!entry) return missing(katalog, name);
  if (key.length) {
    const resource = await ask(name, "cr", ...key);
    return resource ? resourceView(katalog, entry, resource) : missing(katalog, key.join("/"));
  }
  const page = await ask(name, `cr?${new URLSearchParams({ search: query.search, offset: query.offset, limit: query.size })}`);
  if (query.offset && !page.items.length) query.offset = 0;
  return entryView(katalog, entry, page, query, samples.get(name));
}

async function refresh() {
  const own = ++round;
  clearTimeout(timer);
  try {
    const katalog = await ask();
    for (const entry of katalog.crds) {
      samples.set(entry.name, [...(samples.get(entry.name) ?? []), FIGURES.map(([, read]) => read(entry))].slice(-SAMPLES));
    }
    const nodes = await view(katalog);
    if (own !== round) return;
    update(document.getElementById("summary"), summary(katalog));
    update(main, nodes);
    document.title = `${katalog.name} · Konsort`;
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  if (own === round) timer = setTimeout(refresh, PERIOD);
}

addEventListener("hashchange", () => {
  query = { ...query, search: "", offset: 0 };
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
  query = { ...query, search: target.value.trim().toLowerCase(), offset: 0 };
  refresh();
});
main.addEventListener("click", ({ target }) => {
  if (!target.dataset.offset || target.ariaDisabled === "true") return;
  query.offset = Number(target.dataset.offset);
  refresh();
});
refresh();
