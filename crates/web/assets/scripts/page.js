// Fetching the page again, and going to another view of it without a load.

import { all, byId, on } from "./dom.js";
import { morph } from "./morph.js";
import { report } from "./notices.js";

/** Only the newest fetch is drawn. */
let latest = 0;
/** @type {Promise<void> | undefined} */
let drawing;
/** The other views that have been asked for and are not shown yet. */
let visits = 0;

export const isLeaving = () => visits > 0;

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
  drawing = draw("page", latest);
  return drawing;
}

/** For news from elsewhere, which must not overtake what the user has just done. */
export async function catchUp() {
  await drawing?.catch(() => {});
  await draw(byId("main").hasAttribute("data-live") ? "page" : "sidebar", latest);
}

/** @param {string} url */
export function visit(url) {
  history.pushState(null, "", url);
  visits += 1;
  return refresh().finally(() => {
    visits -= 1;
  });
}

/**
 * @param {"page" | "sidebar"} part
 * @param {number} number
 */
async function draw(part, number) {
  const response = await fetch(location.href, { headers: { "cairn-refresh": part } });
  if (response.status === 401) return location.reload();
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  if (number !== latest) return;
  for (const id of part === "page" ? ["sidebar", "main"] : ["sidebar"]) {
    const element = next.getElementById(id);
    if (element) morph(byId(id), element);
  }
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
  const query = all("input", form).map((/** @type {any} */ it) => [it.name, it.value]);
  visit(`${form.getAttribute("action")}?${new URLSearchParams(query)}`).catch(report);
});

addEventListener("popstate", () => refresh().catch(report));
