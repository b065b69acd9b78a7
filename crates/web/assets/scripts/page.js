// Fetching the page again, and going to another view of it without a load.

import { all, byId, on } from "./dom.js";
import { morph } from "./morph.js";
import { report } from "./notices.js";

/** Only the newest fetch is drawn. */
let latest = 0;
/** @type {Promise<void> | undefined} */
let drawing;
/** The decisions and other views that have been asked for and are not shown yet. */
let changes = 0;
/** The last response that was drawn. */
let drawn = "";

export const isChanging = () => changes > 0;

/**
 * @template T
 * @param {Promise<T>} change
 */
export function whileChanging(change) {
  changes += 1;
  return change.finally(() => {
    changes -= 1;
    if (!changes) document.dispatchEvent(new Event("cairn:settled"));
  });
}

export const announce = () => document.dispatchEvent(new Event("cairn:drawn"));

/** @param {() => void} react Runs at first, and whenever a part of the page is new. */
export const whenDrawn = (react) => document.addEventListener("cairn:drawn", react);

/** @param {string} url */
export async function fetchText(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

export function refresh() {
  latest += 1;
  drawing = draw("page", latest, true);
  return drawing;
}

/** For news from elsewhere, which must not overtake what the user has just done. */
export async function catchUp() {
  await drawing?.catch(() => {});
  if (isChanging()) return;
  await draw(byId("main").hasAttribute("data-live") ? "page" : "sidebar", latest, false);
}

/** @param {string} url */
export function visit(url) {
  if (url !== location.href) history.pushState(null, "", url);
  return whileChanging(refresh());
}

/**
 * @param {"page" | "sidebar"} part
 * @param {number} number
 * @param {boolean} isAsked The user has done something, which scripts may have shown ahead.
 */
async function draw(part, number, isAsked) {
  const response = await fetch(location.href, { headers: { "cairn-refresh": part } });
  if (response.status === 401) return location.reload();
  const html = await response.text();
  if (number !== latest) return;
  if (html === drawn && !isAsked) return void announce();
  drawn = html;
  const next = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  for (const id of part === "page" ? ["sidebar", "main"] : ["sidebar"]) {
    const element = next.getElementById(id);
    if (element) morph(byId(id), element);
  }
  if (focused && !focused.isConnected && focused.matches("input, textarea"))
    document.dispatchEvent(new Event("cairn:interrupted"));
  const count = /^(\(\d+\) )?/;
  document.title =
    part === "page"
      ? next.title
      : document.title.replace(count, next.title.match(count)?.[0] ?? "");
  announce();
}

on(
  "click",
  "a[data-soft]",
  (/** @type {HTMLAnchorElement} */ link, /** @type {MouseEvent} */ event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    visit(link.href).catch(report);
  },
);

on("submit", "form[data-soft][action]", (/** @type {HTMLFormElement} */ form, event) => {
  event.preventDefault();
  const query = all("input, select", form).map((/** @type {any} */ it) => [it.name, it.value]);
  visit(`${form.getAttribute("action")}?${new URLSearchParams(query)}`).catch(report);
});

// A page that has chosen what to show keeps to that when it is drawn again.
whenDrawn(() => {
  const { address } = byId("main").dataset;
  if (address) history.replaceState(null, "", address);
});

addEventListener("popstate", () => refresh().catch(report));
