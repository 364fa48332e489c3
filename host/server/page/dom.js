// Builds and updates the page from nodes. No string is ever parsed as markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Gives `live` these children. Nodes that fit are kept, so focus and selection survive each refresh. */
export function update(live, children) {
  const wanted = children.flat().filter(Boolean);
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...live.childNodes]) if (!keys.has(keyOf(old))) old.remove();
  wanted.forEach((next, at) => {
    const kept = next.dataset?.key && [...live.childNodes].slice(at).find((node) => keyOf(node) === keyOf(next));
    if (kept) moveUp(kept, at);
    const old = live.childNodes[at];
    if (!old || keyOf(old) !== keyOf(next)) return live.insertBefore(next, old);
    if (next.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
      return;
    }
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    update(old, [...next.childNodes]);
  });
  while (live.childNodes.length > wanted.length) live.lastChild.remove();
}

/** Moving a node takes its focus. So if `node` has the focus, the ones in its way go instead. */
function moveUp(node, at) {
  const siblings = node.parentNode.childNodes;
  if (node.contains(document.activeElement)) {
    while (siblings[at] !== node) siblings[at].remove();
  } else if (siblings[at] !== node) {
    siblings[at].before(node);
  }
}

const keyOf = (node) => node.nodeName + (node.dataset?.key ?? "");

export const link = (...steps) => `#/${steps.filter(Boolean).map(encodeURIComponent).join("/")}`;
