// Marks the sessions that have events which this browser has not shown.

import { all, byId, on, recall, remember } from "./dom.js";
import { whenDrawn } from "./page.js";

whenDrawn(() => {
  const rows = all("#sidebar [data-session]");
  const lastOf = (/** @type {HTMLElement} */ row) => Number(row.dataset.last);
  // Events are numbered across sessions, so one number stands for all before the first visit.
  const seen = recall("seen") ?? { before: Math.max(0, ...rows.map(lastOf)), sessions: {} };
  /** @type {Record<string, number>} */
  const sessions = {};
  for (const row of rows) {
    const id = row.dataset.session ?? "";
    const isShown = row.hasAttribute("aria-current") && !document.hidden;
    sessions[id] = isShown ? lastOf(row) : (seen.sessions[id] ?? seen.before);
    all(".unseen", row)[0].hidden = lastOf(row) <= sessions[id];
  }
  remember("seen", { ...seen, sessions: { ...seen.sessions, ...sessions } });
});

on("click", "#menu", (button) => {
  button.ariaExpanded = String(button.ariaExpanded !== "true");
});
function closeMenu() {
  byId("menu").ariaExpanded = "false";
}
on("click", "main", closeMenu);
addEventListener("keydown", (event) => event.key === "Escape" && closeMenu());
