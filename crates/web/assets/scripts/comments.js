// Comments on the lines of a diff. They are kept in the browser until they go to the agent, as one
// message.

import { all, on, recall, remember } from "./dom.js";
import { whenDrawn } from "./page.js";

/** @typedef {{ path: string, line: string, code: string, text: string }} Comment */

/** @param {Element} inside */
const formOf = (inside) => all("[data-comments]", inside.closest("[data-load]") ?? inside)[0];
/** @param {HTMLElement} form */
const keyOf = (form) => `comments ${form.dataset.comments}`;
/** @param {Element} form */
const boxesOf = (form) =>
  /** @type {HTMLTextAreaElement[]} */ (all(".comment", form.closest("[data-load]") ?? form));

/** @type {WeakMap<Element, Comment>} */
const comments = new WeakMap();
const restored = new WeakSet();

/** @param {HTMLElement} row */
function placeOf(row) {
  const [old, now] = all("i", row).map((it) => it.textContent);
  const path = /** @type {HTMLElement} */ (row.closest(".diff")).dataset.path ?? "";
  return { path, line: now || `${old} (removed)`, code: row.lastElementChild?.textContent ?? "" };
}

/** @param {Comment} comment */
function newBox(comment) {
  const box = Object.assign(document.createElement("textarea"), { className: "comment" });
  box.value = comment.text;
  box.ariaLabel = box.placeholder = `Comment on ${comment.path}:${comment.line}`;
  comments.set(box, comment);
  return box;
}

/** @param {HTMLElement} form */
function written(form) {
  const filled = boxesOf(form).filter((it) => it.value.trim());
  return filled.map((box) => ({ .../** @type {Comment} */ (comments.get(box)), text: box.value }));
}

on("click", "[data-load]:has([data-comments]) .diff i:not(:empty)", (number) => {
  const row = /** @type {HTMLElement} */ (number.parentElement);
  if (!row.nextElementSibling?.matches(".comment"))
    row.after(newBox({ ...placeOf(row), text: "" }));
  /** @type {HTMLElement} */ (row.nextElementSibling).focus();
});
on("input", ".comment", (box) => remember(keyOf(formOf(box)), written(formOf(box))));
on("focusout", ".comment", (/** @type {HTMLTextAreaElement} */ box) => {
  if (!box.value.trim() && document.hasFocus()) setTimeout(() => box.remove(), 200);
});

on(
  "cairn:order",
  "[data-comments]",
  (form, /** @type {CustomEvent<import("./transport.js").Order>} */ { detail: { args } }) => {
    const parts = written(form).map(
      ({ path, line, code, text }) => `${path}:${line}\n> ${code.trim()}\n${text.trim()}`,
    );
    const { message } = args.what;
    const whole = message.text ? [message.text] : [];
    const lead = parts.length ? ["Please deal with these comments on your changes."] : [];
    message.text = [...lead, ...parts, ...whole].join("\n\n");
  },
);
on("cairn:done", "[data-comments]", (form) => {
  remember(keyOf(form), null);
  for (const box of boxesOf(form)) box.remove();
});

whenDrawn(() => {
  for (const form of all("[data-comments]").filter((it) => !restored.has(it))) {
    restored.add(form);
    const kept = /** @type {Comment[]} */ (recall(keyOf(form)) ?? []);
    const rows = kept.length ? all(".diff .code > div", form.closest("[data-load]") ?? form) : [];
    for (const comment of kept) {
      const alike = rows.filter((it) => {
        const { path, code } = placeOf(it);
        return path === comment.path && code === comment.code;
      });
      const row = alike.find((it) => placeOf(it).line === comment.line) ?? alike[0];
      // A comment whose line has gone is still the user's to send or to clear.
      if (row) row.after(newBox({ ...comment, ...placeOf(row) }));
      else form.before(newBox(comment));
    }
  }
});
