// A rollout: its steps, its CRs, and why it was refused.

import { html, link } from "../dom.js";
import { badge, card, crumb, digest, faint, heading, notice, table, time } from "../parts.js";

/** No entry can have this name. */
export const ROLLOUT = "~rollout";

const PHASES = {
  serving: ["healthy", "the files serve"],
  shadow: ["started", "being tried, with no writes"],
  stepping: ["started", "rolling out"],
  promoting: ["started", "being stored"],
  rollingBack: ["degraded", "rolling back"],
  refused: ["degraded", "refused"],
};

export function refusal(refused) {
  if (!refused) return null;
  const serves = refused.serving === "nothing" ? "No revision serves, so nothing is reconciled." : [digest(refused.serving), " serves in its place."];
  const which = [digest(refused.digest), refused.entry ? ` of ${refused.entry}` : "", " was refused. ", serves];
  return notice("degraded", `A new revision was refused at its ${refused.step} step`, [which, "\n", refused.reason]);
}

export function progress({ phase, paused, entries }) {
  if (!entries.length || !["stepping", "rollingBack"].includes(phase)) return null;
  const line = (entry) => `${entry.name}: step ${entry.step} of ${entry.steps}, on ${entry.moved} of ${entry.total} CRs\n`;
  const title = phase === "rollingBack" ? "A revision is rolling back" : paused ? "A rollout is paused" : "A new revision is rolling out";
  return notice("started", title, [entries.map(line), html("a", { href: `#/${ROLLOUT}` }, "See the rollout")]);
}

export function swaps(history) {
  const row = (swap) => [
    time(swap.at),
    digest(swap.digest),
    swap.plugins.map((plugin) => html("div", {}, `${plugin.name} `, digest(plugin.digest))),
    swap.refused ? [badge("degraded", `refused: ${swap.refused.step}`), html("pre", {}, swap.refused.reason)] : badge("healthy", "went live"),
  ];
  return card("History", table(["When", "Revision", "Plugins", "Outcome"], history.map(row), "None on this replica."));
}

function steps(entry, phase) {
  const step = (_, at) => {
    const [tone, state] = at + 1 < entry.step ? ["healthy", "passed"] : at + 1 > entry.step ? ["", "to come"] : PHASES[phase];
    return html("li", { "aria-current": at + 1 === entry.step ? "step" : null }, badge(tone, `step ${at + 1}: ${state}`));
  };
  const named = (name) => html("li", {}, html("a", { href: link(entry.name, ...name.split(" ").pop().split("/")) }, name));
  const more = entry.moved - entry.names.length;
  return card(
    entry.name,
    html("ol", { class: "row plain" }, Array.from({ length: entry.steps }, step)),
    html("p", {}, `${entry.moved} of ${entry.total} CRs have `, digest(entry.digest), `: ${entry.working} work, and ${entry.broken} are broken.`),
    entry.awaiting.map((awaited) => html("p", {}, faint("Waiting for "), awaited)),
    html("ul", { class: "row plain" }, entry.names.map(named), more > 0 && html("li", {}, faint(`and ${more} more`))),
  );
}

export function rolloutView(katalog) {
  const { phase, paused, candidate, entries } = katalog.rollout;
  const all = new Map(katalog.crds.flatMap((entry) => entry.revision.history).map((swap) => [swap.at + swap.digest, swap]));
  return [
    heading(crumb("#/", katalog.name), html("h1", {}, "Rollout"), badge(...PHASES[phase]), paused && badge("pending", "paused"), candidate && faint(digest(candidate))),
    refusal(katalog.revision.refused),
    entries.map((entry) => steps(entry, phase)),
    swaps([...all.values()].sort((a, b) => b.at.localeCompare(a.at))),
  ];
}
