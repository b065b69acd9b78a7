// Parts that are fetched when they are wanted. `data-load` fills an element's last child, and does
// so again when its `data-version` changes. `data-replace` stands in for more of a list.

import { all, fragment, on } from "./dom.js";
import { report } from "./notices.js";
import { announce, fetchText, whenDrawn } from "./page.js";

/** @type {WeakMap<Element, string | undefined>} Each element's `data-version` when it was loaded. */
const loaded = new WeakMap();

/** @param {HTMLElement} element */
async function load(element) {
  loaded.set(element, element.dataset.version);
  const holder = /** @type {Element} */ (element.lastElementChild);
  try {
    holder.replaceChildren(fragment(await fetchText(element.dataset.load ?? "")));
    announce();
  } catch (error) {
    holder.replaceChildren(error instanceof Error ? error.message : String(error));
  }
}

/** @param {HTMLElement} element */
export async function replace(element) {
  if (loaded.has(element)) return;
  loaded.set(element, undefined);
  const more = await fetchText(element.dataset.replace ?? "").catch(report);
  if (more === undefined) return void loaded.delete(element);
  const [place, part] = [element.closest(".earlier") ?? element, fragment(more)];
  const [after, first] = [place.nextElementSibling, all("button[data-replace], li", part)[0]];
  const top = after?.getBoundingClientRect().top ?? 0;
  place.replaceWith(part);
  // What was being read stays where it is.
  after?.closest("#scroller")?.scrollBy(0, after.getBoundingClientRect().top - top);
  if (first?.matches("[data-replace], [role=treeitem]")) first.focus({ preventScroll: true });
  announce();
}

on("click", "[data-replace]", replace);
on(
  "toggle",
  "details[data-load]",
  (fold, event) => event.target === fold && fold.hasAttribute("open") && load(fold),
);
// A merge is refused if the files have changed since they were shown.
for (const type of ["cairn:failed", "cairn:done"]) on(type, "[data-load]", load);

whenDrawn(() => {
  for (const element of all("[data-load]:not(details), details[data-version][open]")) {
    if (!loaded.has(element) || loaded.get(element) !== element.dataset.version) load(element);
  }
});
