// Forms and buttons that run an operation. Their attributes say all:
//
//   data-do, data-args   the operation, and arguments beside the fields'
//   data-confirm         a question to ask first
//   data-instant         it is sent at each change
//   data-stream          the id of an element for text that comes meanwhile
//   data-say             what to say afterwards; if empty, the reply's own words
//   data-copy            the reply's text goes to the clipboard
//   data-into            the id of an element for the reply's HTML
//   data-stay            the fields keep what they have
//   data-then            where to go afterwards, with {fields} of the reply

import { address, byId, fragment, on, withKey } from "./dom.js";
import { clearSent, gather, merge, noteSent } from "./forms.js";
import { confirmed, report, say, withProgress } from "./notices.js";
import { announce, refresh, visit } from "./page.js";

/**
 * A listener for `cairn:order` may change it before it is sent.
 * @typedef {object} Order
 * @property {string} operation
 * @property {Record<string, any>} args
 * @property {HTMLButtonElement} [button]
 * @property {Promise<unknown>} [after] What must have ended first.
 */

/**
 * @param {Order} order
 * @param {HTMLElement} [stream]
 * @returns {Promise<any>} The reply.
 */
export async function perform({ operation, after, args: { with: settings, ...args } }, stream) {
  await after;
  return withProgress(async (signal, tell) => {
    const body = JSON.stringify({ operation, arguments: args, with: settings });
    const response = await fetch(address("/do"), { method: "POST", body, signal });
    if (!response.ok || !response.body) throw new Error(await response.text());
    for await (const news of linesOf(response.body)) {
      if ("error" in news) throw new Error(news.error);
      if ("reply" in news) return news.reply;
      if ("stage" in news) tell(news.stage);
      else stream?.append(news.text);
    }
    throw new Error("The engine ended before it answered.");
  });
}

/** @param {ReadableStream<Uint8Array<ArrayBuffer>>} body */
async function* linesOf(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines.map((line) => JSON.parse(line));
  }
}

/**
 * @param {HTMLElement} source
 * @param {HTMLButtonElement} [button] What has sent `source`, if that is a form.
 */
async function act(source, button) {
  const { confirm, stream, ...wishes } = { ...source.dataset, ...button?.dataset };
  if (source.ariaBusy === "true" || (confirm && !(await confirmed(confirm)))) return;
  /** @type {Order} */
  const order = { operation: source.dataset.do ?? "", args: {}, button };
  merge(order.args, JSON.parse(source.dataset.args ?? "{}"));
  gather(source, order.args);
  merge(order.args, JSON.parse(button?.dataset.args ?? "{}"));
  source.dispatchEvent(new CustomEvent("cairn:order", { bubbles: true, detail: order }));
  source.ariaBusy = "true";
  noteSent(source);
  say("");
  try {
    const reply = perform(order, stream ? byId(stream) : undefined);
    if ("copy" in wishes) await copy(reply);
    else await conclude(source, wishes, await reply);
  } catch (error) {
    report(error);
    if (source instanceof HTMLFormElement && "instant" in wishes) source.reset();
    source.dispatchEvent(new Event("cairn:failed", { bubbles: true }));
  } finally {
    source.ariaBusy = null;
    if (stream) byId(stream)?.replaceChildren();
  }
}

/**
 * @param {HTMLElement} source
 * @param {Record<string, string | undefined>} wishes
 * @param {any} reply
 */
async function conclude(source, wishes, reply) {
  if (wishes.into) {
    byId(wishes.into).replaceChildren(fragment(reply.html));
    return void announce();
  }
  source.dispatchEvent(new Event("cairn:done", { bubbles: true }));
  /** @type {HTMLElement | null} */ (source.closest(":popover-open"))?.hidePopover();
  const place = wishes.then?.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(reply[key]));
  const next = place && withKey(place);
  if (next && !("soft" in wishes)) {
    // Only the part after `#` may be new, and that alone would load nothing.
    const isHere = next.split("#")[0] === location.href.split("#")[0];
    if (!isHere) return location.assign(next);
  }
  if (wishes.say !== undefined) say(wishes.say || (reply.text ?? reply.summary));
  await (next ? visit(next) : refresh());
  if (source instanceof HTMLFormElement && !("stay" in wishes)) clearSent(source);
  if (document.activeElement === document.body) byId("main").focus({ preventScroll: true });
}

/** @param {Promise<any>} reply */
async function copy(reply) {
  // Safari lets a page write only during the click, so the clipboard is given a promise.
  const text = reply.then((it) => new Blob([it.json.text], { type: "text/plain" }));
  const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
  const [{ json }] = await Promise.all([reply, written]);
  say(`Copied ${json.tokens.toLocaleString("en")} tokens`);
}

// By the second click of two, another card's button may have moved under the pointer.
addEventListener(
  "click",
  (event) => {
    const target = /** @type {Element} */ (event.target);
    if (event.detail < 2 || !target.closest("button")?.closest("[data-do]")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

on("click", "button[data-do]", (button) => act(button));

on("submit", "form[data-do]", (form, /** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  act(form, /** @type {HTMLButtonElement | null} */ (event.submitter) ?? undefined);
});

on("change", "form[data-instant]", (/** @type {HTMLFormElement} */ form) => form.requestSubmit());
