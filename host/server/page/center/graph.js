// The dependency graph, from left to right in order of starting.

import { link, svg } from "../dom.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [190, 58, 70, 18];

export function graph(entries) {
  // Entries come after those that they depend on.
  const places = new Map();
  const filled = [];
  for (const entry of entries) {
    const column = Math.max(-1, ...entry.dependsOn.map((name) => places.get(name)?.column ?? -1)) + 1;
    const row = filled[column] ?? 0;
    filled[column] = row + 1;
    places.set(entry.name, { column, x: 3 + column * (WIDTH + ACROSS), y: 3 + row * (HEIGHT + DOWN) });
  }
  const edges = entries.flatMap((entry) =>
    entry.dependsOn.filter((name) => places.has(name)).map((name) => edge(places.get(name), places.get(entry.name))),
  );
  const size = {
    width: Math.max(1, filled.length) * (WIDTH + ACROSS) - ACROSS + 6,
    height: Math.max(1, ...filled) * (HEIGHT + DOWN) - DOWN + 6,
  };
  return svg("svg", { class: "graph", ...size }, edges, entries.map((entry) => node(entry, places.get(entry.name))));
}

function edge(from, to) {
  const [start, end, bend] = [from.y + HEIGHT / 2, to.y + HEIGHT / 2, to.x - ACROSS / 2];
  return svg("path", { d: `M${from.x + WIDTH} ${start}C${bend} ${start} ${bend} ${end} ${to.x - 3} ${end}m-7 -5l7 5l-7 5` });
}

function node({ name, state, resourceCount, dependsOn }, { x, y }) {
  const after = dependsOn.length ? `, after ${dependsOn.join(" and ")}` : "";
  return svg(
    "a",
    { href: link(name), class: state, "aria-label": `${name}, ${state}${after}`, "data-key": name },
    svg("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 10 }),
    svg("text", { x: x + 14, y: y + 25 }, name.length > 19 ? `${name.slice(0, 18)}…` : name),
    svg("text", { x: x + 14, y: y + 44 }, `${state} · ${resourceCount} ${resourceCount === 1 ? "CR" : "CRs"}`),
  );
}
