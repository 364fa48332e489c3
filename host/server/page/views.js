// The three views: the operator, one entry, and one CR.

import { html, link, svg } from "./dom.js";
import { graph } from "./graph.js";

const badge = (tone, text = tone) => html("span", { class: `badge ${tone}` }, text);
const faint = (...children) => html("span", { class: "faint" }, children);
const card = (title, ...children) => html("section", { "data-key": title }, html("h2", {}, title), children);
const notice = (tone, title, text) => text && html("p", { class: `notice ${tone}` }, html("strong", {}, title), text);
const digest = (text) => html("code", { title: text }, text.slice(0, 19));
const time = (text) => (text ? new Date(text).toLocaleString() : "");
const path = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
const heading = (...children) => html("div", { class: "row", "data-key": "heading" }, children);
const crumb = (href, text) => [html("a", { href }, text), faint("/")];

function table(heads, rows, empty) {
  if (!rows.length) return html("p", { class: "faint" }, empty);
  const head = html("tr", {}, heads.map((text) => html("th", { scope: "col" }, text)));
  const body = rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell))));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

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

const refusal = (refused) =>
  refused && notice("degraded", `A new revision was refused at its ${refused.step} step; the last good one serves`, refused.reason);

function rollout({ phase, paused, entries }) {
  if (phase !== "stepping") return null;
  const lines = entries.flatMap((entry) => [
    `${entry.name}: step ${entry.step} of ${entry.steps}, on ${entry.moved} of ${entry.total} CRs`,
    ...entry.awaiting.map((awaited) => `waiting for ${awaited}`),
  ]);
  return notice("started", paused ? "A rollout is paused" : "A new revision is rolling out", lines.join("\n"));
}

export const summary = (katalog) => [
  faint(`${katalog.name} · v${katalog.runtimeVersion} · ${katalog.isKonductor ? "leading" : "standing by"}`),
  katalog.healthy ? badge("healthy") : badge(katalog.statusCounts.degraded || katalog.watchFailure ? "degraded" : "pending"),
];

export function overview(katalog) {
  const row = (entry) => [
    html("a", { href: link(entry.name) }, entry.name),
    badge(entry.state),
    entry.resourceCount,
    entry.failingCount,
    ...FIGURES.map(([, , show]) => show(entry)),
  ];
  return [
    heading(html("h1", {}, katalog.name), faint("revision ", digest(katalog.revision.digest))),
    notice("degraded", "The API server is out of reach", katalog.outage),
    !katalog.outage && notice("degraded", "A watch fails, so this host may be missing changes", katalog.watchFailure),
    rollout(katalog.rollout),
    refusal(katalog.revision.refused),
    notice("degraded", "This host lacks rights", katalog.missingRights.join("\n")),
    !katalog.outage && katalog.crds.map((entry) => notice(entry.state, `${entry.name} is ${entry.state}`, entry.reason)),
    card("Dependencies", graph(katalog.crds)),
    card("Entries", table(["Entry", "State", "CRs", "Failing", ...FIGURES.map(([title]) => title)], katalog.crds.map(row))),
  ];
}

const isFailing = (resource) => !resource.terminating && (resource.stalled || (resource.ready === false && !resource.reconciled));

function readiness(resource) {
  if (resource.terminating) return badge("pending", "deleting");
  if (resource.paused) return badge("pending", "paused");
  if (isFailing(resource)) return badge("degraded", "failing");
  if (resource.ready === null) return badge("pending", "not reconciled");
  return resource.childrenReady === false ? badge("started", "waiting") : badge("healthy", "ready");
}

function resources(entry, { total, items }, { search, offset, size }) {
  const pager = (text, to, isOff) => html("button", { "data-offset": to, "aria-disabled": isOff }, text);
  const row = (item) => [html("a", { href: link(entry.name, item.namespace, item.name) }, path(item)), readiness(item), item.message];
  return card(
    "Custom resources",
    html(
      "div",
      { class: "row" },
      html("input", { type: "search", value: search, placeholder: "Search by name (press /)", "aria-label": "Search by name" }),
      faint(total ? `${offset + 1}–${offset + items.length} of ${total}` : ""),
      pager("Previous", offset - size, offset === 0),
      pager("Next", offset + size, offset + size >= total),
    ),
    table(["Name", "State", "Why"], items.map(row), search ? "None matches." : "There are none."),
  );
}

function plugins(entry) {
  const grants = Object.entries(entry.grants ?? {}).filter(([, list]) => list.length);
  const granted = (plugin) =>
    plugin.world === "reconciler" && grants.length
      ? grants.map(([key, list]) => html("div", {}, faint(`${key}: `), list.join(", ")))
      : faint("none");
  const row = (plugin) => [`${plugin.name} ${plugin.version}`, plugin.world, digest(plugin.digest), granted(plugin)];
  return card("Plugins", table(["Plugin", "World", "Digest", "Grants"], entry.plugins.map(row), "This entry is plain YAML."));
}

function swaps(entry) {
  const row = (swap) => [
    time(swap.at),
    digest(swap.digest),
    swap.plugins.map((plugin) => html("div", {}, `${plugin.name} `, digest(plugin.digest))),
    swap.refused ? [badge("degraded", `refused: ${swap.refused.step}`), html("pre", {}, swap.refused.reason)] : badge("healthy", "went live"),
  ];
  return card("Swap history", table(["When", "Revision", "Plugins", "Outcome"], entry.revision.history.map(row), "None on this replica."));
}

export function entryView(katalog, entry, page, query, samples) {
  const figure = ([title, , show], at) => card(title, html("b", {}, show(entry)), trend(samples.map((sample) => sample[at])));
  return [
    heading(crumb("#/", katalog.name), html("h1", {}, entry.name), badge(entry.state), faint(entry.gvk)),
    notice(entry.state, `This entry is ${entry.state}`, entry.reason),
    refusal(entry.revision.refused),
    notice("started", "A canary is running", entry.revision.canary),
    html("div", { class: "figures", "data-key": "figures" }, FIGURES.map(figure)),
    resources(entry, page, query),
    plugins(entry),
    swaps(entry),
  ];
}

export function resourceView(katalog, entry, resource) {
  const { conditions, ...status } = resource.status ?? {};
  const condition = (item) => [item.type, item.status, item.reason, item.message, time(item.lastTransitionTime)].map((cell) => `${cell ?? ""}`);
  const child = (item) => [item.kind, path(item), item.ready ? badge("healthy", "ready") : badge("started", "waiting"), item.message];
  return [
    heading(crumb("#/", katalog.name), crumb(link(entry.name), entry.name), html("h1", {}, path(resource)), readiness(resource)),
    notice(isFailing(resource) ? "degraded" : "started", isFailing(resource) ? "Why it fails" : "What it waits for", resource.message),
    resource.ready === null && notice("pending", "Why it has not been reconciled", entry.reason ?? "It is queued, or a gate or namespace guard keeps it out."),
    card("Children", table(["Kind", "Name", "State", "Why"], resource.children.map(child), "It has none.")),
    card("Conditions", table(["Type", "Status", "Reason", "Message", "Since"], (Array.isArray(conditions) ? conditions : []).map(condition), "It has none.")),
    card("Status", html("pre", {}, JSON.stringify(status, null, 2))),
  ];
}

export const missing = (katalog, what) => [
  heading(crumb("#/", katalog.name), html("h1", {}, what)),
  notice("pending", "Not found", "It does not exist, or no longer does."),
];
