// The Context page, beside its tree: picking lines, the task and the budget.

import { all, byId, on, recall, remember } from "./dom.js";
import { keepDraft } from "./drafts.js";
import { isChanged } from "./forms.js";
import { report } from "./notices.js";
import { refresh, whenDrawn } from "./page.js";
import { perform } from "./transport.js";

let [anchor, shownFile] = [0, ""];

const slice = () => /** @type {HTMLInputElement | undefined} */ (all("#slice input")[0]);

function showPicked() {
  const ranges = (slice()?.value ?? "").split(",").map((it) => it.split("-").map(Number));
  for (const number of all(".lines [data-line]")) {
    const line = Number(number.dataset.line);
    const isPicked = ranges.some(([first, last = first]) => first <= line && line <= last);
    number.parentElement?.classList.toggle("picked", isPicked);
  }
}

/**
 * @param {HTMLElement} number
 * @param {boolean} extend
 */
function pick(number, extend) {
  const [line, field] = [Number(number.dataset.line), slice()];
  if (!extend || !anchor) anchor = line;
  if (field) field.value = `${Math.min(anchor, line)}-${Math.max(anchor, line)}`;
  showPicked();
}

on("mousedown", ".lines [data-line]", (number, /** @type {MouseEvent} */ event) => {
  event.preventDefault();
  pick(number, event.shiftKey);
});
on(
  "mouseover",
  ".lines [data-line]",
  (number, /** @type {MouseEvent} */ event) => event.buttons === 1 && pick(number, true),
);
on("input", "#slice", showPicked);

// The task ends the package, whether or not the Context Builder is run.
let saving = Promise.resolve();
const task = () => /** @type {HTMLTextAreaElement} */ (all("#builder textarea")[0]);

function saveTask() {
  const args = task().value.trim() ? { op: "set", text: task().value } : { op: "clear" };
  saving = perform({ operation: "prompt", args, after: saving })
    .then(refresh)
    .then(() => keepDraft(byId("builder")))
    .catch(report);
}

on("change", "#builder textarea", saveTask);
on(
  "cairn:order",
  "#builder, #deliver",
  (form, /** @type {CustomEvent<import("./transport.js").Order>} */ { detail, target }) => {
    if (isChanged(task())) saveTask();
    detail.after = saving;
    if (target !== form) return;
    // These come from the fields, since the page may not have been drawn for them yet.
    const { budget, format } = limits();
    detail.args.budget = Number(budget) || undefined;
    if (form.id === "deliver") detail.args.format = format;
  },
);

function limits() {
  const { budget, format } = /** @type {any} */ (byId("budget"));
  return { budget: budget.value || budget.defaultValue, format: format.value };
}

on("submit", "#budget", () => remember("limits", limits()));

whenDrawn(() => {
  showPicked();
  const file = all(".workbench .viewer[id]")[0];
  if (file && file.id !== shownFile) file.scrollIntoView({ block: "nearest" });
  shownFile = file?.id ?? "";
});

const url = new URL(location.href);
if (byId("budget") && !url.searchParams.get("budget") && recall("limits")) {
  for (const [name, value] of Object.entries(recall("limits"))) url.searchParams.set(name, value);
  history.replaceState(null, "", url);
  refresh().catch(report);
}
