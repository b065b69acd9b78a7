// `data-key` gives an element a key, or `g` and a key. It is clicked or, if it takes text, focused.

import { all, byId, on } from "./dom.js";
import { isLeaving } from "./page.js";

const TAKES_TEXT = "input:not([type=checkbox], [type=radio]), textarea, select";
let isGoing = false;

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Shift" || all("dialog[open], :popover-open").length) return;
  if (target.matches(TAKES_TEXT)) {
    if (event.key === "Escape") byId("main").focus({ preventScroll: true });
    return;
  }
  const wanted = isGoing ? `g ${event.key}` : event.key;
  isGoing = wanted === "g";
  const element = all("[data-key]").find((it) => it.dataset.key === wanted);
  // A key that is held down must not decide on one thing after another, nor any key on
  // what the user has just left.
  if (!element || ((event.repeat || isLeaving()) && element.matches("button"))) return;
  event.preventDefault();
  if (element.closest("#sidebar") && !element.checkVisibility()) byId("menu").ariaExpanded = "true";
  if (element.matches(TAKES_TEXT)) element.focus();
  else element.click();
});

on(
  "keydown",
  ".composer textarea",
  (/** @type {HTMLTextAreaElement} */ box, /** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.defaultPrevented)
      return;
    event.preventDefault();
    const steer = event.ctrlKey || event.metaKey ? all("button[value=steer]")[0] : undefined;
    box.form?.requestSubmit(steer);
  },
);
