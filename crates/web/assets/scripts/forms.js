// A form's fields as an operation's arguments. Dots in a name nest, and `[]` collects.
// The boxes in a `data-unless-all` are left out while all are ticked.

import { all } from "./dom.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */

/** @param {Element} form */
export const fieldsOf = (form) =>
  /** @type {Field[]} */ (all("input[name], select[name], textarea[name]", form));

/** @param {Field} field */
export function isChanged(field) {
  if (field instanceof HTMLSelectElement) {
    return (
      field.selectedIndex !==
      Math.max(
        0,
        [...field.options].findIndex((it) => it.defaultSelected),
      )
    );
  }
  if (field.type === "checkbox" || field.type === "radio") {
    const box = /** @type {HTMLInputElement} */ (field);
    return box.checked !== box.defaultChecked;
  }
  return field.value !== field.defaultValue;
}

/** @type {WeakMap<Element, string>} */
const sent = new WeakMap();

/** @param {Element} form */
const boxesOf = (form) => /** @type {HTMLTextAreaElement[]} */ (all("textarea", form));

/** @param {Element} form */
export function noteSent(form) {
  for (const box of boxesOf(form)) sent.set(box, box.value);
}

/** Resets it, but for what has been typed since it was sent. @param {HTMLFormElement} form */
export function clearSent(form) {
  const edited = boxesOf(form).filter((box) => box.value !== (sent.get(box) ?? box.value));
  const texts = edited.map((box) => {
    const start = box.defaultValue ? "" : (sent.get(box) ?? "");
    return box.value.startsWith(start) ? box.value.slice(start.length) : box.value;
  });
  if ("keepChoices" in form.dataset) for (const box of boxesOf(form)) box.value = "";
  else form.reset();
  edited.forEach((box, at) => {
    box.value = texts[at];
    box.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

/**
 * @param {HTMLElement} form
 * @param {Record<string, any>} into
 */
export function gather(form, into) {
  for (const field of fieldsOf(form)) {
    const isLeftOut = "changedOnly" in form.dataset && !isChanged(field);
    const isOfAll = field.matches("[data-unless-all]:not(:has(input:not(:checked))) *");
    if (isLeftOut || isOfAll || field.matches(":disabled, [data-choice]")) continue;
    const keys = field.name
      .replace("[]", "")
      .split(".")
      .concat(field.dataset.under ?? []);
    const last = /** @type {string} */ (keys.pop());
    const [table, value] = [keys.reduce(tableIn, into), valueIn(field)];
    if (field.name.endsWith("[]"))
      table[last] = [...(table[last] ?? []), ...(value ? [field.value] : [])];
    else if (value !== undefined) table[last] = value;
  }
}

/**
 * @param {Record<string, any>} into
 * @param {Record<string, any>} more
 */
export function merge(into, more) {
  for (const [key, value] of Object.entries(more)) {
    if (value?.constructor === Object) merge(tableIn(into, key), value);
    else if (value !== null) into[key] = value;
  }
}

/**
 * @param {Record<string, any>} table
 * @param {string} key
 */
function tableIn(table, key) {
  if (!Object.hasOwn(table, key)) table[key] = {};
  return table[key];
}

/** @param {Field} field */
function valueIn(field) {
  const { value, dataset } = field;
  if (field.type === "checkbox")
    return field.matches(":checked") || ("optional" in dataset ? undefined : false);
  if (dataset.type === "list")
    return value
      .split(",")
      .map((it) => it.trim())
      .filter(Boolean);
  if (value === "") return "empty" in dataset ? "" : undefined;
  if (dataset.type === "json") return JSON.parse(value);
  return field.type === "number" ? Number(value) : value;
}
