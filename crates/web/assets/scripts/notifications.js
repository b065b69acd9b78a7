// Tells the user, while they are elsewhere, that a session has finished or needs them.

import { all, on, recall, remember } from "./dom.js";
import { report } from "./notices.js";
import { whenDrawn } from "./page.js";

/** @type {Record<string, string>} */
const NEWS = {
  Waiting: "needs you",
  Paused: "is paused, and needs you",
  Idle: "has finished",
  Failed: "has failed",
  Interrupted: "was interrupted",
};
/** @type {Map<string, { status: string, last: string }> | undefined} */
let known;

const box = () => /** @type {HTMLInputElement} */ (all("#notify input")[0]);

export const wantsNotifications = () =>
  recall("notify") === true && window.Notification?.permission === "granted";

on("change", "#notify", async () => {
  const isAllowed = box().checked && (await window.Notification?.requestPermission()) === "granted";
  if (box().checked && !isAllowed)
    report("The browser does not allow notifications from this page.");
  remember("notify", isAllowed);
  box().checked = isAllowed;
});

whenDrawn(() => {
  const before = known;
  known = new Map();
  for (const link of /** @type {HTMLAnchorElement[]} */ (all("#sidebar [data-status]"))) {
    const { session = "", status = "", last = "" } = link.dataset;
    known.set(session, { status, last });
    const old = before?.get(session);
    const isNew = before && (old ? old.status !== status : isNewest(last, before));
    if (!isNew || !NEWS[status] || document.hasFocus() || !wantsNotifications()) continue;
    const title = `${all(".name", link)[0].textContent} ${NEWS[status]}`;
    // With one tag, several tabs give one notification.
    new Notification(title, { tag: `${session} ${last}` }).onclick = () => {
      focus();
      location.assign(link.href);
    };
  }
});

/**
 * Tells a session that has just begun from an old one that has come back into the list.
 * @param {string} last
 * @param {Map<string, { last: string }>} others
 */
const isNewest = (last, others) =>
  [...others.values()].every((it) => Number(it.last) < Number(last));

box().checked = wantsNotifications();
