// The composer: which operation its fields amount to, and its workflow cards.

import { all, byId, on } from "./dom.js";
import { keepDraft } from "./drafts.js";
import { clearSent } from "./forms.js";
import { suggestIn } from "./suggestions.js";

/** @param {string} name */
const field = (name) => /** @type {HTMLInputElement} */ (all(`#composer [name="${name}"]`)[0]);

/** @param {string} name Empty for none. */
function choose(name) {
  field("workflow").value = name;
  showChoice();
  keepDraft(byId("composer"));
  field("task").focus();
}

function showChoice() {
  const chosen = field("workflow").value;
  for (const card of all("[data-choose]"))
    card.ariaPressed = String(card.dataset.choose === chosen);
  for (const options of /** @type {HTMLFieldSetElement[]} */ (all("[data-workflow]"))) {
    options.disabled = options.dataset.workflow !== chosen;
    options.hidden = options.disabled;
  }
  byId("with-workflow")?.toggleAttribute("hidden", Boolean(chosen));
  for (const name of ["assignment.interviews", "assignment.takes_selection", "oversees"]) {
    field(name)?.toggleAttribute("disabled", (name === "oversees") === Boolean(chosen));
  }
}

on("click", "[data-choose]", (card) =>
  choose(card.ariaPressed === "true" ? "" : (card.dataset.choose ?? "")),
);
on("change", "#composer", showChoice);

on(
  "cairn:order",
  "#composer",
  (form, /** @type {CustomEvent<import("./transport.js").Order>} */ { detail: order }) => {
    const { task = "", workflow, agent, model, ...rest } = order.args;
    if (form.dataset.session) {
      const text = workflow ? `/${workflow} ${task}` : task;
      const message = { text, steers: order.button?.value === "steer" };
      order.args = { id: form.dataset.session, what: { message } };
      return;
    }
    const named = agent ? [`agent:${agent}`, model].filter(Boolean).join("/") : model;
    order.operation = workflow ? "run" : "agent";
    order.args = { ...rest, task, assignment: { ...rest.assignment, workflow, task } };
    order.args.with = { ...rest.with, model: named };
  },
);

// At once, since the user may be typing the next message before the page is drawn again.
on("cairn:done", "#composer", (/** @type {HTMLFormElement} */ form) => {
  clearSent(form);
  showChoice();
});

if (byId("composer")) {
  suggestIn(field("task"), choose);
  showChoice();
}
