// Signing in, the catalog, and one CR.

import { html, link } from "../dom.js";
import { TONES, card, crumb, faint, heading, notice, path, stateBadge, table } from "../parts.js";

const TITLES = { failing: "Why it fails", progressing: "What it waits for", paused: "Why it is not reconciled" };

export const title = (text, ...more) => heading(crumb("#/", "Catalog"), html("h1", {}, text), more);

export const signInView = (problem) => [
  heading(html("h1", {}, "Sign in")),
  notice("degraded", "That did not work", problem),
  html(
    "section",
    {},
    html(
      "form",
      { class: "stack", id: "sign-in" },
      html("div", { class: "field" }, html("label", { for: "token" }, "Token"), html("input", { id: "token", type: "password", autocomplete: "off", required: "" })),
      html("div", {}, html("button", { class: "primary" }, "Sign in")),
    ),
  ),
];

function offer(form, page) {
  const items = page?.items ?? [];
  const row = (item) => [html("a", { href: link("show", form.target, item.name, item.namespace) }, path(item)), stateBadge(item), item.message];
  const create = html("a", { class: "button primary", href: link("new", form.target) }, `New ${form.target}`);
  return html(
    "section",
    { class: "stack", "data-key": form.target },
    html("div", { class: "row spread" }, html("div", {}, html("h3", {}, form.title), faint([form.category, form.description].filter(Boolean).join(" · "))), form.verbs.includes("create") && create),
    page && table(["Name", "State", "Why"], items.map(row), "There are none yet.", (at) => path(items[at])),
    page?.total > items.length && faint(`These are the first ${items.length} of ${page.total}.`),
  );
}

export const catalogView = (forms, pages) => [
  heading(html("h1", {}, "Catalog")),
  forms.length ? forms.map((form, at) => offer(form, pages[at])) : notice("pending", "Nothing here", "This token may see no target."),
];

export function resourceView(form, item, isConfirming) {
  const { conditions, observedGeneration, ...status } = item.status ?? {};
  const facts = Object.entries({ ...status, ...item.payload }).map(([key, value]) => [key, typeof value === "object" ? JSON.stringify(value) : `${value}`]);
  const remove = html("button", { class: "danger degraded", "data-action": isConfirming ? "delete" : "confirm" }, isConfirming ? `Yes, delete ${item.name}` : "Delete");
  const actions = [
    form.verbs.includes("update") && html("a", { class: "button", href: link("edit", form.target, item.name, item.namespace) }, "Edit"),
    form.verbs.includes("delete") && remove,
    isConfirming && html("button", { "data-action": "cancel" }, "Keep it"),
  ];
  return [
    title(path(item), html("span", { role: "status" }, stateBadge(item)), faint(form.title)),
    notice(TONES[item.group], TITLES[item.group], item.message),
    facts.length > 0 && card("Status", table(["Field", "Value"], facts)),
    item.state !== "deleting" && html("div", { class: "row", "data-key": "actions" }, actions),
  ];
}
