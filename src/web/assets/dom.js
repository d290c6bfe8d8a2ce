// Builds elements. A string is always text, never markup, so whatever a database holds is safe to show.

const SVG_TAGS = new Set(["svg", "path", "line", "text"]);
const clickHandlers = new WeakMap();

/** An element. `false` and `null` leave an attribute or a child out, and `onclick` may be a function. */
export function h(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") clickHandlers.set(element, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

document.addEventListener("click", (event) => {
  clickHandlers.get(event.target.closest("button"))?.();
});

function isSameThing(shown, wanted) {
  return shown.nodeName === wanted.nodeName && shown.dataset?.key === wanted.dataset?.key;
}

function patch(shown, wanted) {
  if (!(shown instanceof Element)) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  clickHandlers.set(shown, clickHandlers.get(wanted));
  show(shown, [...wanted.childNodes]);
}

/** Changes only what differs, so that focus, selection and scrolling outlast a refresh. */
export function show(parent, content) {
  const nodes = [content].flat(Infinity).filter(Boolean);
  nodes.forEach((wanted, at) => {
    const shown = [...parent.childNodes].slice(at, at + 4).find((node) => isSameThing(node, wanted));
    if (!shown) return parent.insertBefore(wanted, parent.childNodes[at] ?? null);
    while (parent.childNodes[at] !== shown) parent.childNodes[at].remove();
    patch(shown, wanted);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}
