// The pieces that both pages are made of.

import { html } from "./dom.js";

/** The tone of each group of CRs, worst first. */
export const TONES = { failing: "degraded", progressing: "started", paused: "pending", working: "healthy" };

export const badge = (tone, text = tone) => html("span", { class: `badge ${tone}` }, text);
export const stateBadge = ({ group, state }) => badge(TONES[group], state);
export const faint = (...children) => html("span", { class: "faint" }, children);
export const card = (title, ...children) => html("section", { "data-key": title }, html("h2", {}, title), children);
export const heading = (...children) => html("div", { class: "row", "data-key": "heading" }, children);
export const crumb = (href, text) => [html("a", { href }, text), faint("/")];
export const digest = (text) => html("code", { title: text }, text.slice(0, 19));
export const time = (text) => (text ? new Date(text).toLocaleString() : "");
export const path = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);

export const notice = (tone, title, text) =>
  text && html("p", { class: `notice ${tone}`, "data-key": title }, html("strong", {}, title), text);

/** On a phone each row becomes a block, in which a cell shows its column's name. */
export function table(heads, rows, empty, keyOf = () => undefined) {
  if (!rows.length) return html("p", { class: "faint" }, empty);
  const head = html("tr", {}, heads.map((text) => html("th", { scope: "col" }, text)));
  const cell = (content, at) => html("td", { "data-head": heads[at] }, content);
  const body = rows.map((cells, at) => html("tr", { "data-key": keyOf(at) }, cells.map(cell)));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}
