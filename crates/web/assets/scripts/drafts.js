// What is typed into a form with `data-draft` outlasts a reload, until it is sent. A switch inside
// `data-remember` stays as it was last set.

import { all, byId, on, recall, remember } from "./dom.js";
import { fieldsOf, isChanged } from "./forms.js";
import { whenDrawn } from "./page.js";

const restored = new WeakSet();

/** @param {HTMLElement} form */
const keyOf = ({ dataset }) =>
  `draft ${document.body.dataset.workspace} ${location.pathname} ${dataset.draft}`;

/** Switches are left out: one that allows commands must not come back unnoticed. @param {HTMLElement} form */
const textsOf = (form) =>
  fieldsOf(form).filter((it) => !it.matches("[type=checkbox], [type=radio], [type=password]"));

/** @param {import("./forms.js").Field} field */
const nameOf = (field) =>
  `${field.closest("fieldset")?.dataset.workflow ?? ""} ${field.name} ${field.dataset.under ?? ""}`;

/** @param {HTMLElement} form */
export function keepDraft(form) {
  const fields = textsOf(form);
  // `data-pinned` holds what the draft started from.
  const kept = fields.filter((it) => isChanged(it) || "pinned" in it.dataset);
  const draft = Object.fromEntries(kept.map((it) => [nameOf(it), it.value]));
  remember(keyOf(form), fields.some(isChanged) ? draft : null);
}

on("input", "form[data-draft]", keepDraft);
for (const type of ["cairn:done", "reset"]) {
  on(
    type,
    "form[data-draft]",
    (form, event) => event.target === form && remember(keyOf(form), null),
  );
}

// The engine goes on with what it has been sent, so that must not come back as a draft.
addEventListener("pagehide", () => {
  if (!byId("offline").hidden) return;
  for (const form of all("form[data-draft][data-stream][aria-busy]")) remember(keyOf(form), null);
});

/** @param {HTMLInputElement} box */
const switchKeyOf = (box) => `switch ${location.pathname} ${box.name}`;

on("change", "[data-remember] input", (/** @type {HTMLInputElement} */ box) =>
  remember(switchKeyOf(box), box.checked),
);

whenDrawn(() => {
  for (const box of /** @type {HTMLInputElement[]} */ (all("[data-remember] input")))
    box.checked = recall(switchKeyOf(box)) ?? box.checked;
  for (const form of all("form[data-draft]").filter((it) => !restored.has(it))) {
    restored.add(form);
    const draft = recall(keyOf(form));
    if (!draft) continue;
    for (const field of textsOf(form)) field.value = draft[nameOf(field)] ?? field.value;
    form.closest("details")?.setAttribute("open", "");
    form.dispatchEvent(new Event("change", { bubbles: true }));
  }
});
