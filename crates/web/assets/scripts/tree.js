// The file tree. A folder is fetched when it is opened, and its marks come from the selection.

import { performAndShow } from "./actions.js";
import { address, all, fragment, on } from "./dom.js";
import { report } from "./notices.js";
import { fetchText, visit, whenDrawn } from "./page.js";
import { replace } from "./parts.js";

/** @type {Record<string, string>} */
const SPOKEN = { full: "whole", slices: "slices", codemap: "code map", some: "partly selected" };

/** The tree waits so many times as long as its last look at the folders took. */
const FOLLOW_FACTOR = 10;
let nextFollow = performance.now() + 1000;

function paint() {
  const [selection, items] = [document.getElementById("selection"), all("#tree li")];
  /** @type {Map<string, string>} */
  const modes = new Map(JSON.parse(selection?.dataset.modes ?? "[]"));
  for (const path of [...modes.keys()]) {
    for (const { index } of path.matchAll(/\//g)) modes.set(path.slice(0, index), "some");
  }
  for (const item of items.filter((it) => it.dataset.path)) {
    const mode = modes.get(item.dataset.path ?? "");
    if (mode) item.dataset.mode = mode;
    else delete item.dataset.mode;
    all(".hidden", item)[0].textContent = mode ? SPOKEN[mode] : "";
  }
  if (items.length && !items.some((it) => it.tabIndex === 0)) items[0].tabIndex = 0;
}

/** @param {HTMLElement} item */
async function open(item) {
  const { path } = item.dataset;
  if (item.dataset.replace) return replace(item);
  if (!path) return;
  if (!item.ariaExpanded) {
    const { budget = "", format = "" } = Object.fromEntries(new URLSearchParams(location.search));
    return visit(address("/context", { budget, format, file: path }));
  }
  item.ariaExpanded = String(item.ariaExpanded === "false");
  if (item.children.length > 1) return;
  const group = item.appendChild(Object.assign(document.createElement("ul"), { role: "group" }));
  try {
    group.append(fragment(await fetchText(address("/part/folder", { path }))));
  } catch (error) {
    group.remove();
    item.ariaExpanded = "false";
    throw error;
  }
  paint();
}

/**
 * @param {HTMLElement} item
 * @param {"full" | "codemap_only"} mode
 */
async function toggle({ dataset }, mode) {
  if (!dataset.path) return;
  const isSo =
    mode === "full" ? ["full", "some"].includes(dataset.mode ?? "") : dataset.mode === "codemap";
  const args = { ...(isSo ? { op: "remove" } : { op: "add", mode }), paths: [dataset.path] };
  await performAndShow({ operation: "manage_selection", args });
}

/** Adds the files that are new in the open folders, and takes out those that are gone. */
async function follow() {
  const start = performance.now();
  if (start < nextFollow) return;
  nextFollow = Number.POSITIVE_INFINITY;
  try {
    for (const list of all("#tree, #tree ul:not([aria-expanded=false] ul)")) {
      if (list.isConnected) await followFolder(list);
    }
    paint();
  } finally {
    nextFollow = performance.now() + FOLLOW_FACTOR * (performance.now() - start);
  }
}

/** @param {HTMLElement} list */
async function followFolder(list) {
  const path = list.closest("li")?.dataset.path ?? "";
  const fresh = all("li", fragment(await fetchText(address("/part/folder", { path }))));
  // The rest of a long folder comes only when it is asked for.
  if (fresh.some((it) => it.dataset.replace)) return;
  const items = all(":scope > li", list);
  const known = new Map(items.filter((it) => it.dataset.path).map((it) => [it.dataset.path, it]));
  const wanted = new Set(fresh.map((it) => known.get(it.dataset.path) ?? it));
  if (items.length === fresh.length && items.every((it) => wanted.has(it) || !it.dataset.path))
    return;
  for (const item of items.filter((it) => !wanted.has(it))) item.remove();
  let place = list.firstElementChild;
  for (const item of wanted) {
    if (item === place) place = item.nextElementSibling;
    else list.insertBefore(item, place);
  }
}

on("click", "#tree li:not([data-replace])", (item, /** @type {MouseEvent} */ event) => {
  const isMark = /** @type {Element} */ (event.target).matches(".mark");
  (isMark ? toggle(item, event.shiftKey ? "codemap_only" : "full") : open(item)).catch(report);
});

on("focusin", "#tree li", (item) => {
  for (const other of all('#tree [tabindex="0"]')) other.tabIndex = -1;
  item.tabIndex = 0;
});

on("keydown", "#tree li", (item, /** @type {KeyboardEvent} */ event) => {
  const shown = all("#tree li:not([aria-expanded=false] li)");
  const at = shown.indexOf(item);
  /** @type {Record<string, () => void | Promise<void>>} */
  const moves = {
    ArrowDown: () => shown[at + 1]?.focus(),
    ArrowUp: () => shown[at - 1]?.focus(),
    ArrowRight: () => (item.ariaExpanded === "false" ? open(item) : all("li", item)[0]?.focus()),
    ArrowLeft: () =>
      item.ariaExpanded === "true" ? open(item) : item.parentElement?.closest("li")?.focus(),
    Home: () => shown[0].focus(),
    End: () => shown.at(-1)?.focus(),
    Enter: () => open(item),
    " ": () => toggle(item, "full"),
    m: () => toggle(item, "codemap_only"),
  };
  if (!moves[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  moves[event.key]()?.catch(report);
});

whenDrawn(() => {
  paint();
  // A folder that has just gone cannot be read, and the next look at its parent removes it.
  follow().catch(() => {});
});
