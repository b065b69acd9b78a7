// What floats over the page: outcomes, progress and confirmations.

import { all, byId, on } from "./dom.js";

const SHOWN_MILLISECONDS = 6000;
/** Work that ends sooner shows no progress. */
const QUIET_MILLISECONDS = 400;
let timer = 0;

/**
 * A failure stays until it is dismissed.
 * @param {string} text Empty takes the last one away.
 */
export function say(text, isFailure = false) {
  const toast = byId("toast");
  clearTimeout(timer);
  toast.hidden = !text;
  toast.classList.toggle("bad", isFailure);
  all("[role=alert]", toast)[0].textContent =
    text.charAt(0).toUpperCase() + text.slice(1).trimEnd();
  if (text && !isFailure) timer = window.setTimeout(say, SHOWN_MILLISECONDS, "");
}

/** @param {unknown} error */
export function report(error) {
  if (error instanceof DOMException && error.name === "AbortError") say("Cancelled");
  else if (error instanceof TypeError) say("The engine does not answer; run `cairn ui`.", true);
  else say(error instanceof Error ? error.message : String(error), true);
}

/**
 * @template T
 * @param {(signal: AbortSignal, tell: (stage: string) => void) => Promise<T>} work
 */
export async function withProgress(work) {
  const [bar, control] = [byId("busy"), new AbortController()];
  const tell = (/** @type {string} */ stage) => {
    all("[role=status]", bar)[0].textContent = stage;
  };
  const showing = setTimeout(() => {
    all("button", bar)[0].onclick = () => control.abort();
    bar.hidden = false;
  }, QUIET_MILLISECONDS);
  if (bar.hidden) tell("Working");
  const isShown = !bar.hidden;
  if (isShown) clearTimeout(showing);
  try {
    return await work(control.signal, isShown ? () => {} : tell);
  } finally {
    clearTimeout(showing);
    if (!isShown) bar.hidden = true;
  }
}

/**
 * @param {string} question
 * @returns {Promise<boolean>}
 */
export function confirmed(question) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  byId("confirm-text").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

on("click", "#toast button", () => say(""));
