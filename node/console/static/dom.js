// Elements are made here alone, and a string among their children is always text.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {E}
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value || value === 0 || value === "") element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat(2)) {
    if (child || child === 0) element.append(typeof child === "number" ? String(child) : child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Gives an element new children, but keeps the nodes that it can, and with them focus, scrolling and selection.
 * @param {Element} parent
 * @param {...Child} children
 */
export function update(parent, ...children) {
  patchChildren(parent, h("div", {}, ...children));
}

/**
 * @param {Element} parent
 * @param {Element} wanted
 */
function patchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  const next = [...wanted.childNodes];
  next.forEach((node, i) => (i < present.length ? patch(present[i], node) : parent.append(node)));
  present.slice(next.length).forEach((node) => node.remove());
}

/**
 * @param {ChildNode} node
 * @param {ChildNode} wanted
 */
function patch(node, wanted) {
  if (node.nodeName !== wanted.nodeName) {
    node.replaceWith(wanted);
  } else if (node instanceof Element && wanted instanceof Element) {
    node.getAttributeNames().forEach((name) => wanted.hasAttribute(name) || node.removeAttribute(name));
    for (const { name, value } of wanted.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    if (node instanceof HTMLElement && wanted instanceof HTMLElement) node.onclick = wanted.onclick;
    patchChildren(node, wanted);
  } else if (node.nodeValue !== wanted.nodeValue) {
    node.nodeValue = wanted.nodeValue;
  }
}
