// Answering what a session has asked.

import { all, on } from "./dom.js";

// Options fill in the answer, which can then be changed.
on("change", "[data-choice]", (choice) => {
  const question = /** @type {HTMLElement} */ (choice.closest("fieldset"));
  const chosen = /** @type {HTMLInputElement[]} */ (all(":checked", question));
  const [answer] = /** @type {HTMLInputElement[]} */ (all("[data-under]", question));
  answer.value = chosen.map((it) => it.value).join("; ");
});

// Enter would press the first button, which allows. Only that button itself may.
on(
  "keydown",
  "form[data-request]:has([data-note]) input",
  (_, /** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter") event.preventDefault();
  },
);
