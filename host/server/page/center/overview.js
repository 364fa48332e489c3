// The first page: is anything wrong, and where?

import { html, link } from "../dom.js";
import { TONES, badge, card, digest, faint, heading, notice, table } from "../parts.js";
import { FIGURES } from "./entry.js";
import { graph } from "./graph.js";
import { counts, resources } from "./list.js";
import { ROLLOUT, progress, refusal } from "./rollout.js";

function entries(katalog, page) {
  const count = (entry) => (group) => {
    const own = page.counts[entry.name]?.[group];
    return own ? html("a", { href: `${link(entry.name)}?group=${group}`, "aria-label": `${own} ${group} in ${entry.name}` }, own) : faint("0");
  };
  const groups = Object.keys(TONES);
  const row = (entry) => [
    html("a", { href: link(entry.name) }, entry.name),
    badge(entry.state),
    ...groups.map(count(entry)),
    ...FIGURES.map(([, , show]) => show(entry)),
  ];
  const heads = ["Entry", "State", ...groups.map((group) => group[0].toUpperCase() + group.slice(1)), ...FIGURES.map(([title]) => title)];
  return card("Entries", table(heads, katalog.crds.map(row)));
}

function replicas(shards) {
  const row = (replica) => [[replica.identity, replica.self && faint(" (this one)")], replica.shards.join(", ") || faint("none")];
  return card("Replicas", table(["Replica", `Its shards, of ${shards.count}`], shards.replicas.map(row), "None has announced itself yet."));
}

export const overview = (katalog, page, query) => [
  heading(html("h1", {}, katalog.name), faint("revision ", digest(katalog.revision.digest)), html("a", { href: `#/${ROLLOUT}` }, "Rollout")),
  notice("degraded", "The API server is out of reach", katalog.outage),
  !katalog.outage && notice("degraded", "A watch fails, so this host may be missing changes", katalog.watchFailure),
  !katalog.outage && notice("degraded", "Some CRs may not be reconciled", katalog.shards?.problem),
  progress(katalog.rollout),
  refusal(katalog.revision.refused),
  notice("degraded", "This host lacks rights", katalog.missingRights.join("\n")),
  !katalog.outage && katalog.crds.map((entry) => notice(entry.state, `${entry.name} is ${entry.state}`, entry.reason)),
  counts(page, query),
  // What a count has chosen stands right below it.
  query.group && resources(page, query, true),
  katalog.crds.some((entry) => entry.dependsOn.length) && card("Dependencies", graph(katalog.crds)),
  entries(katalog, page),
  katalog.shards && replicas(katalog.shards),
  !query.group && resources(page, query, true),
];
