// Finding elements, hearing of events, and remembering small things.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [root]
 */
export const all = (selector, root = document) =>
  /** @type {T[]} */ ([...root.querySelectorAll(selector)]);

/**
 * Also for elements that come later.
 * @template {Element} [T=HTMLElement]
 * @template {Event} [E=Event]
 * @param {string} type
 * @param {string} selector
 * @param {(element: T, event: E) => unknown} react
 */
export function on(type, selector, react) {
  /** @param {Event} event */
  const listener = (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element) react(/** @type {T} */ (element), /** @type {E} */ (event));
  };
  document.addEventListener(type, listener, type === "toggle");
}

/** @param {string} html From the server, which has escaped all text in it. */
export function fragment(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/**
 * In this page's workspace.
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
export const address = (path, query = {}) =>
  withKey(`${path}?${new URLSearchParams({ w: document.body.dataset.workspace ?? "", ...query })}`);

/**
 * With the half of the sign-in that is not in the cookie.
 * @param {string} place
 */
export function withKey(place) {
  const url = new URL(place, location.href);
  url.searchParams.set("k", document.body.dataset.pass ?? "");
  return url.href;
}

/** @param {string} key */
export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} key
 * @param {unknown} value Null forgets it.
 */
export function remember(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  } catch {
    // The browser's store is full or turned off, and the page works without.
  }
}
