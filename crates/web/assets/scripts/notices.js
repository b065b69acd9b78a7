// What floats over the page: outcomes, progress and confirmations.

import { all, byId, on } from "./dom.js";

const SHOWN_MILLISECONDS = 6000;
const UNDO_MILLISECONDS = 20_000;
/** Work that ends sooner shows no progress. */
const QUIET_MILLISECONDS = 400;
let timer = 0;

/**
 * @typedef {object} Outcome
 * @property {string} [message]
 * @property {string[]} [warnings]
 * @property {{ operation: string, arguments: object } | null} [undo]
 * @property {string} [workspace] Where to undo it.
 */

/** @param {string} text */
const asSentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).trimEnd();

/**
 * Shows an action's outcome in place of the last. A failure or a warning stays until it is dismissed.
 * @param {Outcome} outcome
 */
export function show({ message = "", warnings = [], undo, workspace }, isFailure = false) {
  const [toast, button] = [byId("toast"), byId("undo")];
  const page = byId("main").textContent;
  const news = warnings.map(asSentence).filter((it) => !page.includes(it));
  /** @type {(text: string, className: string) => HTMLElement} */
  const line = (textContent, className) =>
    Object.assign(document.createElement("p"), { textContent, className });
  const first = message ? [line(asSentence(message), "")] : [];
  all("[role=alert]", toast)[0].replaceChildren(
    ...first,
    ...news.map((it) => line(it, "note warn")),
  );
  toast.hidden = !message && !news.length;
  toast.classList.toggle("bad", isFailure);
  button.hidden = !undo;
  if (undo) {
    const place = workspace ?? document.body.dataset.workspace;
    const args = JSON.stringify(undo.arguments);
    Object.assign(button.dataset, { do: undo.operation, args, say: "Undone", workspace: place });
  }
  clearTimeout(timer);
  if (toast.hidden || isFailure || news.length) return;
  timer = window.setTimeout(() => show({}), undo ? UNDO_MILLISECONDS : SHOWN_MILLISECONDS);
}

/** Has the next page show it. @param {Outcome} outcome */
export function showAfterLoad(outcome) {
  sessionStorage.setItem("outcome", JSON.stringify(outcome));
}

/** @param {unknown} error */
export function report(error) {
  const text = error instanceof Error ? error.message : String(error);
  if (error instanceof TypeError) show({ message: "The engine does not answer." }, true);
  else show({ message: text }, text !== "cancelled");
}

/**
 * @template T
 * @param {() => unknown} cancel
 * @param {(tell: (stage: string) => void) => Promise<T>} work
 */
export async function withProgress(cancel, work) {
  const bar = byId("busy");
  const tell = (/** @type {string} */ stage) => {
    all("[role=status]", bar)[0].textContent = stage;
  };
  if (!bar.hidden) return work(() => {});
  tell("Working");
  const showing = setTimeout(() => {
    all("button", bar)[0].onclick = cancel;
    bar.hidden = false;
  }, QUIET_MILLISECONDS);
  try {
    return await work(tell);
  } finally {
    clearTimeout(showing);
    bar.hidden = true;
  }
}

/**
 * @param {string} question
 * @returns {Promise<boolean>}
 */
export function confirmed(question) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  byId("confirm-text").textContent = asSentence(question);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

on("click", "#dismiss", () => show({}));

show(JSON.parse(sessionStorage.getItem("outcome") ?? "{}"));
sessionStorage.removeItem("outcome");
