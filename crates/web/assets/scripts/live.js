// The stream of news. It asks for what follows the last event that it has, so a new connection
// leaves no gap, and repeats nothing.

import { address, all, byId, fragment, on } from "./dom.js";
import { morphChildren } from "./morph.js";
import { wantsNotifications } from "./notifications.js";
import { catchUp } from "./page.js";

const RETRY_MILLISECONDS = 1000;
const REST_MILLISECONDS = 200;
const HIDDEN_MILLISECONDS = 20_000;
/** Editors and commands change files without telling the engine, so a page in sight also asks. */
const POLL_MILLISECONDS = 2000;
/** It waits so many times as long as the last answer took, if that is longer. */
const POLL_FACTOR = 10;
/** So near the end, the page follows what comes. */
const NEAR_PIXELS = 60;

const transcript = document.getElementById("transcript");
/** @type {EventSource | undefined} */
let source;
let [retry, isStale, isCatchingUp, isListener] = [0, false, false, false];

function connect() {
  clearTimeout(retry);
  source?.close();
  // A browser allows six connections to one address, so only one hidden tab holds one.
  if (document.hidden && !(isListener && wantsNotifications())) return;
  const { session = "", after = "" } = transcript?.dataset ?? {};
  source = new EventSource(address("/live", { session, after }));
  source.addEventListener("open", () => showConnection(true));
  source.addEventListener("changed", noteChange);
  source.addEventListener("events", ({ data }) => append(JSON.parse(data)));
  source.addEventListener("draft", ({ data }) =>
    morphChildren(byId("draft"), fragment(JSON.parse(data))),
  );
  source.addEventListener("error", () => {
    source?.close();
    retry = window.setTimeout(connect, RETRY_MILLISECONDS);
    // It shows whether the engine is gone, or only this browser's pass.
    catchUp().catch(() => showConnection(false));
  });
}

/** @param {boolean} isThere */
function showConnection(isThere) {
  byId("offline").hidden = isThere;
  if (!isThere) document.getElementById("draft")?.replaceChildren();
}

async function noteChange() {
  isStale = true;
  if (isCatchingUp) return;
  isCatchingUp = true;
  while (isStale) {
    isStale = false;
    await catchUp().catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, REST_MILLISECONDS));
  }
  isCatchingUp = false;
}

async function poll() {
  const start = performance.now();
  if (!document.hidden && source?.readyState === EventSource.OPEN) await noteChange();
  const took = performance.now() - start - REST_MILLISECONDS;
  setTimeout(poll, Math.max(POLL_MILLISECONDS, POLL_FACTOR * took));
}

/** @param {{ html: string, after: number }} news */
function append({ html, after }) {
  if (!transcript) return;
  for (const entry of [...fragment(html).children]) {
    // A call comes again with its result.
    const known = document.getElementById(entry.id);
    if (known && all("details[open]", known).length)
      all("details", entry)[0].toggleAttribute("open", true);
    if (known) known.replaceWith(entry);
    else if (Number(entry.id.slice("event-".length)) > Number(transcript.dataset.after))
      transcript.append(entry);
  }
  transcript.dataset.after = String(after);
  byId("draft").replaceChildren();
}

/** @param {HTMLElement} scroller */
function followEnd(scroller) {
  let [isAtEnd, last] = [!location.hash, 0];
  const follow = () => isAtEnd && scroller.scrollTo(0, scroller.scrollHeight);
  scroller.addEventListener("scroll", () => {
    const { scrollHeight, scrollTop, clientHeight } = scroller;
    isAtEnd =
      scrollHeight - scrollTop - clientHeight < NEAR_PIXELS || (isAtEnd && scrollTop >= last);
    last = scrollTop;
  });
  // What the user unfolds must stay in sight.
  on("click", "#transcript summary", () => {
    isAtEnd = false;
  });
  on("cairn:done", "#composer", () => {
    isAtEnd = true;
    follow();
  });
  const observer = new ResizeObserver(follow);
  for (const element of [scroller, ...scroller.children]) observer.observe(element);
  follow();
}

on("click", "a[data-jump]", (/** @type {HTMLAnchorElement} */ link, event) => {
  const entry = document.getElementById(link.hash.slice(1));
  if (entry) event.preventDefault();
  entry?.scrollIntoView();
});

if (transcript) followEnd(byId("scroller"));
document.addEventListener("visibilitychange", connect);
setInterval(() => document.hidden && noteChange(), HIDDEN_MILLISECONDS);
setTimeout(poll, POLL_MILLISECONDS);
connect();
// The lock is held until the tab closes, and then passes to another.
navigator.locks.request("listener", () => {
  isListener = true;
  if (document.hidden) connect();
  return new Promise(() => {});
});
