// Shows the view that the address names. The catalog and a CR's page ask again every two seconds.

import { html, update } from "../dom.js";
import { faint, notice } from "../parts.js";
import { call, hasToken, signIn, signOut } from "./api.js";
import { formView } from "./form.js";
import { catalogView, resourceView, signInView, title } from "./views.js";

const PERIOD = 2000;
const main = document.querySelector("main");
const summary = document.getElementById("summary");
let [round, timer] = [0, 0];
/** What lasts for as long as one view does. */
let visit = {};

function address() {
  const [view, target, name, namespace = ""] = location.hash.slice(2).split("/").map(decodeURIComponent);
  return { view, target, name, namespace };
}

const resources = (form, query) => call("GET", `forms/${encodeURIComponent(form.target)}/resources?${new URLSearchParams(query)}`);

/** The nodes of the view, and whether it is to be asked for again. */
async function view(forms) {
  const { view, target, name, namespace } = address();
  if (!view) {
    const pages = await Promise.all(forms.map((form) => (form.verbs.includes("list") ? resources(form, {}) : {})));
    return [catalogView(forms, pages.map((page) => (page.ok ? page.body : null))), true];
  }

  const form = forms.find((form) => form.target === target);
  if (!form) return [[title("Not found"), notice("pending", "No such target", "It does not exist, or this token may not see it.")]];
  if (view === "new") return [[title(`New ${form.target}`, faint(form.description)), ...formView(form)]];
  if (!form.verbs.includes("get")) return [[title(name), notice("healthy", "It was accepted", "This token may not read it back.")]];

  const { ok, body } = await resources(form, { name, namespace });
  if (!ok) return [[title(name), notice("degraded", "It cannot be read", body.message)], true];
  const [item] = body.items;
  if (!item) return [[title(name), notice("pending", "It is gone", "It has been deleted, or never existed.")]];
  if (view === "edit") return [[title(`Edit ${name}`), ...formView(form, item.values)]];
  return [[...resourceView(form, item, visit.isConfirming), notice("degraded", "It was not deleted", visit.problem)], true];
}

async function refresh() {
  const own = ++round;
  clearTimeout(timer);
  const { ok, status, body } = hasToken() ? await call("GET", "forms") : { status: 401, body: {} };
  const [nodes, repeats] = ok ? await view(body.forms) : [];
  if (own !== round) return;

  if (status === 401) {
    signOut();
    update(summary, []);
    main.replaceChildren(...signInView(body.message).filter(Boolean));
    return document.getElementById("token").focus();
  }
  update(summary, [ok && faint(`${body.katalog} · ${body.token}`), html("button", { "data-action": "sign-out" }, "Sign out")]);
  if (ok && !repeats) return main.replaceChildren(...nodes.filter(Boolean));
  update(main, ok ? nodes : [notice("degraded", "Nothing can be shown", body.message)]);
  timer = setTimeout(refresh, PERIOD);
}

async function remove() {
  const { target, name, namespace } = address();
  const { ok, body } = await call("DELETE", `resources/${[target, namespace, name].map(encodeURIComponent).join("/")}`);
  visit = { problem: ok ? null : body.message };
}

const ACTIONS = {
  confirm: () => (visit = { isConfirming: true }),
  cancel: () => (visit = {}),
  delete: remove,
  "sign-out": signOut,
};

addEventListener("click", async ({ target }) => {
  const action = ACTIONS[target.dataset?.action];
  if (!action) return;
  await action();
  refresh();
});
addEventListener("submit", (event) => {
  if (event.target.id !== "sign-in") return;
  event.preventDefault();
  signIn(document.getElementById("token").value.trim());
  main.replaceChildren();
  main.focus();
  refresh();
});
addEventListener("hashchange", () => {
  visit = {};
  main.replaceChildren();
  main.focus();
  refresh();
});
refresh();
