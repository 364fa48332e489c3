// The counts that filter, and the list of CRs under them.

import { html, link } from "../dom.js";
import { TONES, card, faint, path, stateBadge, table } from "../parts.js";

export const PAGE_SIZE = 25;

export function counts(page, query) {
  const button = ([group, tone]) => {
    const count = Object.values(page.counts).reduce((sum, own) => sum + own[group], 0);
    const attributes = { class: count ? tone : "", "data-group": group, "aria-pressed": query.group === group };
    return html("button", attributes, html("b", {}, count), ` ${group}`);
  };
  return html("div", { class: "counts", "data-key": "counts", role: "group", "aria-label": "Show only" }, Object.entries(TONES).map(button));
}

export function resources({ total, items }, { search, group, offset }, showsEntry) {
  const pager = (text, to, isOff) => html("button", { "data-offset": to, "aria-disabled": isOff }, text);
  const row = (item) => [
    [html("a", { href: link(item.entry, item.namespace, item.name) }, path(item)), showsEntry && faint(` ${item.entry}`)],
    stateBadge(item),
    item.why,
  ];
  const keyOf = (at) => `${items[at].entry}/${path(items[at])}`;
  return card(
    "Custom resources",
    html(
      "div",
      { class: "row" },
      html("input", { type: "search", value: search, placeholder: "Search by name (press /)", "aria-label": "Search by name" }),
      faint(total ? `${offset + 1}–${offset + items.length} of ${total}` : ""),
      pager("Previous", offset - PAGE_SIZE, offset === 0),
      pager("Next", offset + PAGE_SIZE, offset + PAGE_SIZE >= total),
    ),
    table(["Name", "State", "Why"], items.map(row), search || group ? "None matches." : "There are none.", keyOf),
  );
}
