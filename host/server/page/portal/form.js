// The form for one target. It is built once, so that nothing that was typed is lost.

import { html, link, update } from "../dom.js";
import { card, faint, notice, path, table } from "../parts.js";
import { call } from "./api.js";

const isStructure = (field) => ["object", "array"].includes(field.type);
const isNumber = (field) => ["integer", "number"].includes(field.type);

function labelOf({ label, key }) {
  const words = key.replace(/^(spec|metadata)\./, "").replace(/([a-z])([A-Z])/g, "$1 $2");
  return label ?? words[0].toUpperCase() + words.slice(1);
}

function control(field, attributes) {
  const choices = field.enum ?? (field.type === "boolean" && [true, false]);
  const fallback = field.default === undefined ? "" : JSON.stringify(field.default).replace(/^"|"$/g, "");
  if (choices) {
    const none = html("option", { value: "" }, fallback && `default: ${fallback}`);
    return html("select", attributes, none, choices.map((choice) => html("option", { value: choice }, `${choice}`)));
  }
  const placeholder = field.placeholder ?? fallback;
  if (isStructure(field)) return html("textarea", { ...attributes, placeholder, rows: 3, spellcheck: false });
  return html("input", { ...attributes, placeholder, inputmode: isNumber(field) ? "decimal" : null, autocomplete: "off", autocapitalize: "off" });
}

/** One field with its label, its hint and the place for its refusal. A stored value of null is one that may not be shown. */
function question(field, at, stored, isEdit) {
  const id = `field-${at}`;
  const input = control(field, { id, "aria-describedby": `${id}-hint ${id}-error`, "aria-required": Boolean(field.required) });
  if (stored !== undefined && stored !== null) input.value = typeof stored === "object" ? JSON.stringify(stored) : stored;
  input.disabled = Boolean(field.disabled) || (isEdit && Boolean(field.places));

  const hints = [field.hint ?? field.description, field.disabled, isStructure(field) && "Write it as JSON.", stored === null && "Its value is hidden. Enter it again, or it is removed."];
  const error = html("div", { id: `${id}-error`, class: "error degraded" });
  const node = html(
    "div",
    { class: "field" },
    html("label", { for: id }, labelOf(field), field.required ? "" : faint(" optional")),
    input,
    html("div", { id: `${id}-hint`, class: "faint" }, hints.filter(Boolean).join(" ")),
    error,
  );
  const refuse = (message) => {
    error.textContent = message;
    input.ariaInvalid = message ? "true" : null;
  };
  return { field, input, node, refuse };
}

/** Text that does not fit the field's type is sent as it is, so that the gateway refuses it at that field. */
function valueOf({ field, input }) {
  if (!isStructure(field) && !isNumber(field) && field.type !== "boolean") return input.value;
  try {
    return JSON.parse(input.value);
  } catch {
    return input.value;
  }
}

function bodyOf(form, questions) {
  const given = questions.filter(({ node, input }) => !node.hidden && input.value !== "");
  if (!form.sendsResource) return { ...Object.fromEntries(given.map((one) => [one.field.key, valueOf(one)])), target: form.target };

  const resource = { apiVersion: form.apiVersion, kind: form.kind, metadata: {}, spec: {} };
  for (const one of given) {
    const [, section, key] = one.field.key.match(/^(\w+)\.(.*)/);
    resource[section][key] = valueOf(one);
  }
  return resource;
}

/** The API server's message without its paths, which say nothing to someone who sees the field. */
const plainly = ({ message }) => message.replace(/^\S+: Invalid value: .* in body /s, "It ");

/** Puts each violation at its field, and gives the messages that have none. */
function showRefusal(questions, { message, violations = [{ message }] }) {
  const isAbout = ({ field, node }, { key, field: place = "" }) =>
    !node.hidden && (field.key === key || `${place.replace("[", ".")}.`.startsWith(`${field.key}.`));
  for (const one of questions) one.refuse(violations.filter((violation) => isAbout(one, violation)).map(plainly).join(" "));
  questions.find(({ input }) => input.ariaInvalid)?.input.focus();
  return violations.filter((violation) => !questions.some((one) => isAbout(one, violation))).map(({ message }) => message);
}

const preview = ({ objects = [], warnings = [], ...stored }) => [
  notice("pending", "Warnings", warnings.join("\n")),
  card(`What ${path(stored)} would get`, table(["Kind", "Name"], objects.map((object) => [object.kind, path(object)]), "No objects.")),
];

function grouped(questions) {
  const categories = [...new Set(questions.map(({ field }) => field.category ?? ""))];
  return categories.map((category) => {
    const own = questions.filter(({ field }) => (field.category ?? "") === category).map(({ node }) => node);
    return category ? html("fieldset", {}, html("legend", {}, category), own) : own;
  });
}

/** `values` are those of the CR to edit, if there is one. */
export function formView(form, values) {
  const questions = form.fields.map((field, at) => question(field, at, values?.[field.key], Boolean(values)));
  const outcome = html("div", { class: "stack", "aria-live": "polite" });
  const tryOut = html("button", { type: "button" }, "Preview");
  const buttons = html("div", { class: "row" }, tryOut, html("button", { class: "primary" }, values ? "Save" : "Create"));
  const element = html("form", { class: "stack", novalidate: "" }, grouped(questions), buttons);

  async function showConditional() {
    if (!questions.some(({ field }) => field.conditional)) return;
    const { ok, body } = await call("POST", `forms/${encodeURIComponent(form.target)}/shown`, bodyOf(form, questions));
    for (const { field, node } of questions) node.hidden = ok && Boolean(field.conditional) && !body.includes(field.key);
  }

  async function send(isDryRun) {
    for (const one of questions) one.refuse("");
    // A form for a new CR must not replace one that has its name.
    const flags = new URLSearchParams({ dryRun: isDryRun, createOnly: !values });
    const { ok, body } = await call("POST", `apply?${flags}`, bodyOf(form, questions));
    if (!ok) return update(outcome, [notice("degraded", "It was refused", showRefusal(questions, body).join("\n") || "See the marked fields.")]);
    if (isDryRun) return update(outcome, preview(body));
    location.hash = link("show", body.target, body.name, body.namespace);
  }

  element.addEventListener("change", showConditional);
  tryOut.addEventListener("click", () => send(true));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    send(false);
  });
  showConditional();
  return [html("section", {}, element), outcome];
}
