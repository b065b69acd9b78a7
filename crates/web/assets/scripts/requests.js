// Answering what a session has asked.

import { all, on } from "./dom.js";

// Options fill in the answer, which can then be changed.
on("change", "[data-choice]", (choice) => {
  const question = /** @type {HTMLElement} */ (choice.closest("fieldset"));
  const chosen = /** @type {HTMLInputElement[]} */ (all(":checked", question));
  const [answer] = /** @type {HTMLInputElement[]} */ (all("[data-under]", question));
  answer.value = chosen.map((it) => it.value).join("; ");
});

on(
  "cairn:order",
  "form[data-request]",
  (_, /** @type {CustomEvent<import("./actions.js").Order>} */ { detail: { args } }) => {
    const { decision } = args.what.response.response;
    if (decision?.refuse === "" && args.note) decision.refuse = `no, ${args.note}`;
  },
);

// Enter would press the first button, which allows. Only that button itself may.
on(
  "keydown",
  "form[data-request]:has([name=note]) input",
  (/** @type {HTMLInputElement} */ field, /** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    if (field.name === "note") field.form?.requestSubmit(all("[formnovalidate]", field.form)[0]);
  },
);
