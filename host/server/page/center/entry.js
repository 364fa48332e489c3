// One entry: its CRs, its pool, its plugins and its revisions.

import { html, svg } from "../dom.js";
import { badge, card, crumb, digest, faint, heading, notice, table } from "../parts.js";
import { counts, resources } from "./list.js";
import { progress, refusal, swaps } from "./rollout.js";

/** Each live figure: its title, its number, and how to show it. */
export const FIGURES = [
  ["Busy workers", (entry) => entry.workersActive, (entry) => `${entry.workersActive} of ${entry.workers}`],
  ["Queue depth", (entry) => entry.queueDepth, (entry) => `${entry.queueDepth}`],
  ["Latency, p95", (entry) => entry.metrics.reconcileDurationP95Ms, (entry) => `${entry.metrics.reconcileDurationP95Ms.toFixed(1)} ms`],
  ["Error rate", (entry) => entry.metrics.errorRatePercent, (entry) => `${entry.metrics.errorRatePercent.toFixed(0)}%`],
];

function trend(values) {
  const [top, step] = [Math.max(1e-9, ...values), 100 / Math.max(1, values.length - 1)];
  const points = values.map((value, at) => `${at * step},${30 - (28 * value) / top}`).join(" ");
  const frame = { class: "trend", viewBox: "0 0 100 32", preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", frame, svg("polyline", { points }));
}

function plugins(entry) {
  const uses = [["", entry], ...Object.entries(entry.targets).map(([name, target]) => [`${name}: `, target])];
  const linesOf = ([prefix, { grants }]) =>
    Object.entries(grants)
      .filter(([, list]) => list.length)
      .map(([key, list]) => html("div", {}, faint(`${prefix}${key}: `), list.join(", ")));
  const row = (plugin) => {
    const lines = uses.filter(([, use]) => use.plugin === plugin.digest).flatMap(linesOf);
    return [`${plugin.name} ${plugin.version}`, plugin.world, digest(plugin.digest), lines.length ? lines : faint("none")];
  };
  return card("Plugins", table(["Plugin", "World", "Digest", "Grants"], entry.plugins.map(row), "This entry is plain YAML."));
}

export function entryView(katalog, entry, page, query, samples) {
  const figure = ([title, , show], at) => card(title, html("b", {}, show(entry)), trend(samples.map((sample) => sample[at])));
  return [
    heading(crumb("#/", katalog.name), html("h1", {}, entry.name), badge(entry.state), faint(entry.gvk)),
    notice(entry.state, `This entry is ${entry.state}`, entry.reason),
    refusal(entry.revision.refused),
    progress({ ...katalog.rollout, entries: katalog.rollout.entries.filter(({ name }) => name === entry.name) }),
    counts(page, query),
    resources(page, query, false),
    html("div", { class: "figures", "data-key": "figures" }, FIGURES.map(figure)),
    plugins(entry),
    swaps(entry.revision.history),
  ];
}
