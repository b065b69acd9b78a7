// `data-key` gives an element a key, or `g` and a key. It is clicked or, if it takes text, focused.

import { all, byId, on } from "./dom.js";
import { isChanging } from "./page.js";

const TAKES_TEXT = "input:not([type=checkbox], [type=radio]), textarea, select";
/** After the field that the user typed in has gone, letters are no keys until there is such a pause. */
const PAUSE_MILLISECONDS = 1500;
let [isGoing, mutedUntil] = [false, 0];
/** @type {string[]} What was typed while the page was changing. */
let typedAhead = [];

/** @param {string} key */
const elementOf = (key) => all("[data-key]").find((it) => it.dataset.key === key);

function mute() {
  mutedUntil = performance.now() + PAUSE_MILLISECONDS;
}

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Shift" || all("dialog[open], :popover-open").length) return;
  if (target.matches(TAKES_TEXT)) {
    if (event.key === "Escape") byId("main").focus({ preventScroll: true });
    return;
  }
  const isTyping = event.key.length === 1 || ["Backspace", "Enter"].includes(event.key);
  if (isTyping && performance.now() < mutedUntil) {
    mute();
    return event.preventDefault();
  }
  const wanted = isGoing ? `g ${event.key}` : event.key;
  const element = elementOf(wanted);
  // No key may act on what the user has just left. Only links, which decide nothing, go on working.
  if (isChanging() && (typedAhead.length || (element && !element.matches("a")))) {
    if (isTyping) typedAhead.push(event.key);
    return event.preventDefault();
  }
  isGoing = wanted === "g";
  // A key that is held down must not decide on one thing after another.
  if (!element || (event.repeat && element.matches("button"))) return;
  event.preventDefault();
  if (element.closest("#sidebar") && !element.checkVisibility()) byId("menu").ariaExpanded = "true";
  if (element.matches(TAKES_TEXT)) element.focus();
  else element.click();
});

// Text that was typed ahead goes into its field. No decision is made on something unseen.
document.addEventListener("cairn:settled", () => {
  const [first, ...rest] = typedAhead;
  typedAhead = [];
  const field = /** @type {HTMLInputElement | undefined} */ (first && elementOf(first));
  if (!field?.matches("input, textarea")) return rest.length && mute();
  field.focus();
  for (const key of rest.filter((it) => it !== "Enter"))
    field.value = key === "Backspace" ? field.value.slice(0, -1) : field.value + key;
});
document.addEventListener("cairn:interrupted", () => isChanging() || mute());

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
