// One CR: why it is as it is, its children, and its Events.

import { html, link } from "../dom.js";
import { TONES, badge, card, crumb, faint, heading, notice, path, stateBadge, table, time } from "../parts.js";

const TITLES = { failing: "Why it fails", progressing: "What it waits for", paused: "Why it is not reconciled" };

function readiness({ ready, failed, waitsFor }) {
  if (failed) return badge("degraded", "failed");
  if (waitsFor) return badge("pending", "held");
  return ready ? badge("healthy", "ready") : badge("started", "waiting");
}

function leaf(child) {
  const name = child.entry ? html("a", { href: link(child.entry, child.namespace, child.name) }, path(child)) : path(child);
  return html(
    "li",
    { "data-key": `${child.kind}/${path(child)}` },
    html("div", { class: "row" }, readiness(child), faint(child.kind), name),
    child.waitsFor && html("div", {}, faint("waits for "), child.waitsFor),
    child.message && html("div", { class: "faint" }, child.message),
    child.children && tree(child.children),
  );
}

/** The objects of one typed resource stand together. */
function tree(children) {
  const instances = [...new Set(children.map((child) => child.instance).filter(Boolean))];
  const branch = (instance) => {
    const own = children.filter((child) => child.instance === instance);
    const whole = { ready: own.every((child) => child.ready), failed: own.some((child) => child.failed) };
    return html("li", { "data-key": instance }, html("div", { class: "row" }, readiness(whole), html("b", {}, instance)), html("ul", { class: "tree" }, own.map(leaf)));
  };
  return html("ul", { class: "tree" }, children.filter((child) => !child.instance).map(leaf), instances.map(branch));
}

function events(answer) {
  const row = (event) => [time(event.at), badge(event.type === "Warning" ? "degraded" : "", event.reason), event.message];
  return card("Events", table(["When", "Reason", "Message"], (answer?.events ?? []).map(row), answer?.error ?? "It has none."));
}

export function resourceView(katalog, entry, resource, answer) {
  const { conditions, ...status } = resource.status ?? {};
  const condition = (item) => [item.type, item.status, item.reason, item.message, time(item.lastTransitionTime)].map((cell) => `${cell ?? ""}`);
  const why = resource.state === "new" ? (entry.reason ?? "It is queued.") : resource.why;
  return [
    heading(crumb("#/", katalog.name), crumb(link(entry.name), entry.name), html("h1", {}, path(resource)), stateBadge(resource), resource.shard && faint(`shard ${resource.shard.number}, held by ${resource.shard.holder ?? "no replica"}`)),
    notice(TONES[resource.group], TITLES[resource.group], why),
    card("Children", resource.children.length ? tree(resource.children) : faint("It has none.")),
    events(answer),
    card("Conditions", table(["Type", "Status", "Reason", "Message", "Since"], (Array.isArray(conditions) ? conditions : []).map(condition), "It has none.")),
    card("Status", html("pre", {}, JSON.stringify(status, null, 2))),
  ];
}
