// Makes an element like another, and leaves what is alike alone, so that focus, typing and
// scrolling go on. What has `data-keep` belongs to a script.

import { isChanged } from "./forms.js";

/**
 * @param {Element} old
 * @param {Element} next
 */
export function morph(old, next) {
  if (old.hasAttribute("data-keep") && next.hasAttribute("data-keep")) return;
  const follows = isField(old) && !isChanged(old);
  const isOwn = (/** @type {string} */ name) => name === "open" || name === "aria-busy";
  for (const { name } of [...old.attributes]) {
    if (!next.hasAttribute(name) && !isOwn(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value && !isOwn(name)) old.setAttribute(name, value);
  }
  const chosen = old instanceof HTMLSelectElement && isChanged(old) && old.selectedOptions[0];
  morphChildren(old, next);
  if (follows) showDefault(old);
  // Even if it is no longer offered: the option that would take its place may grant more.
  if (chosen) {
    if (!chosen.isConnected) old.append(chosen);
    chosen.selected = true;
  }
}

/**
 * @param {Element} old
 * @param {ParentNode} next
 */
export function morphChildren(old, next) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = Map.groupBy([...old.childNodes].reverse(), keyOf);
  const wanted = [...next.childNodes].map((node) => {
    const twin = spare.get(keyOf(node))?.pop();
    if (twin instanceof Element && node instanceof Element) morph(twin, node);
    else if (twin && twin.nodeValue !== node.nodeValue) twin.nodeValue = node.nodeValue;
    return twin ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element takes its focus, so the rest move around the one that has it.
  let place = old.firstChild;
  for (const node of wanted) {
    if (node === place || node.contains(document.activeElement)) place = node.nextSibling;
    else old.insertBefore(node, place);
  }
}

/**
 * @param {Element} element
 * @returns {element is import("./forms.js").Field}
 */
const isField = (element) => element.matches("input, textarea, select");

/**
 * A browser stops doing this for a field once the user has touched it, even after that is saved.
 * @param {import("./forms.js").Field} field
 */
function showDefault(field) {
  if (!isChanged(field)) return;
  if (field instanceof HTMLSelectElement) {
    field.selectedIndex = Math.max(
      0,
      [...field.options].findIndex((it) => it.defaultSelected),
    );
  } else if (field instanceof HTMLInputElement && ["checkbox", "radio"].includes(field.type)) {
    field.checked = field.defaultChecked;
  } else {
    field.value = field.defaultValue;
  }
}

/** @param {Node} node */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  if (node instanceof HTMLOptionElement) return `option ${node.value}`;
  const marks = ["id", "name", "data-do", "data-load"].map((name) => node.getAttribute(name));
  return [node.nodeName, ...marks].join(" ");
}
