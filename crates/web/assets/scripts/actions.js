// Forms and buttons that run an operation. Their attributes say all:
//
//   data-do, data-args   the operation, and arguments beside the fields'
//   data-also            the id of another element whose fields go along
//   data-confirm         a question to ask first
//   data-consent         the argument to set if the operation asks for consent, and gets it
//   data-instant         it is sent at each change
//   data-stream          the id of an element for text that comes meanwhile
//   data-say             what to say afterwards, if the reply has no words of its own
//   data-undo            the action that takes it back, if the reply has none
//   data-copy            the reply's text goes to the clipboard
//   data-into            the id of an element for the reply's HTML
//   data-stay            the fields keep what they have
//   data-keep-choices    only the text boxes are emptied
//   data-then            where to go afterwards, with {fields} of the reply

import { byId, fragment, on, withKey } from "./dom.js";
import { clearSent, gather, merge, noteSent } from "./forms.js";
import { confirmed, report, show, showAfterLoad } from "./notices.js";
import { announce, refresh, visit, whileChanging } from "./page.js";
import { NeedsConsent, perform } from "./transport.js";

/** @typedef {import("./transport.js").Order} Order */
/** @typedef {import("./transport.js").Result} Result */
/** @typedef {Record<string, string | undefined>} Wishes */

/** For a script's own action. @param {Order} order */
export async function performAndShow(order) {
  const { outcome } = await perform(order);
  await refresh();
  if (outcome.message || outcome.warnings?.length) show(outcome);
}

/**
 * @param {HTMLElement} source
 * @param {HTMLButtonElement} [button] What has sent `source`, if that is a form.
 */
async function act(source, button) {
  const { confirm, ...wishes } = { ...source.dataset, ...button?.dataset };
  if (source.ariaBusy === "true" || (confirm && !(await confirmed(confirm)))) return;
  const home = /** @type {HTMLElement} */ (source.closest("[data-workspace]"));
  /** @type {Order} */
  const order = { operation: wishes.do ?? "", args: {}, button, workspace: home.dataset.workspace };
  merge(order.args, JSON.parse(source.dataset.args ?? "{}"));
  gather(source, order.args);
  if (wishes.also) gather(byId(wishes.also), order.args);
  merge(order.args, JSON.parse(button?.dataset.args ?? "{}"));
  source.dispatchEvent(new CustomEvent("cairn:order", { bubbles: true, detail: order }));
  source.ariaBusy = "true";
  noteSent(source);
  show({});
  try {
    if ("copy" in wishes) return await copy(perform(order));
    const result = await performWithConsent(order, wishes);
    if (result) await conclude(source, wishes, result, order);
  } catch (error) {
    report(error);
    if (source instanceof HTMLFormElement && "instant" in wishes) source.reset();
    source.dispatchEvent(new Event("cairn:failed", { bubbles: true }));
  } finally {
    source.ariaBusy = null;
    if (wishes.stream) byId(wishes.stream)?.replaceChildren();
  }
}

/**
 * Gives nothing if the user does not consent.
 * @param {Order} order
 * @param {Wishes} wishes
 */
async function performWithConsent(order, { consent, stream }) {
  try {
    return await perform(order, stream ? byId(stream) : undefined);
  } catch (error) {
    if (!(error instanceof NeedsConsent && consent)) throw error;
    if (!(await confirmed(`${error.message}. Go on all the same?`))) return;
    return perform({ ...order, args: { ...order.args, [consent]: true } });
  }
}

/**
 * @param {HTMLElement} source
 * @param {Wishes} wishes
 * @param {Result} result
 * @param {Order} order
 */
async function conclude(source, wishes, { reply, outcome }, { workspace }) {
  if (wishes.into) {
    byId(wishes.into).replaceChildren(fragment(reply.html));
    return void announce();
  }
  const message = outcome.message || wishes.say;
  const notice = { ...outcome, message, workspace };
  notice.undo ??= JSON.parse(wishes.undo ?? "null");
  source.dispatchEvent(new Event("cairn:done", { bubbles: true }));
  /** @type {HTMLElement | null} */ (source.closest(":popover-open"))?.hidePopover();
  const place = wishes.then?.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(reply[key]));
  const next = place && withKey(place);
  if (next && !("soft" in wishes)) {
    showAfterLoad(notice);
    return location.assign(next);
  }
  await (next ? visit(next) : refresh());
  show(notice);
  if (source instanceof HTMLFormElement && !("stay" in wishes)) clearSent(source);
  if (document.activeElement === document.body) byId("main").focus({ preventScroll: true });
}

/** @param {Promise<Result>} result */
async function copy(result) {
  const json = result.then(({ reply }) => {
    if (!reply.json.text) throw new Error("Nothing is selected, so nothing was copied.");
    return reply.json;
  });
  // Safari lets a page write only during the click, so the clipboard is given a promise.
  const blob = json.then((it) => new Blob([it.text], { type: "text/plain" }));
  const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
  const [{ tokens }, { outcome }] = await Promise.all([json, result, written]);
  await refresh();
  show({ ...outcome, message: `Copied ${tokens.toLocaleString("en")} tokens` });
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
  const done = act(form, /** @type {HTMLButtonElement | null} */ (event.submitter) ?? undefined);
  if ("soft" in form.dataset && !form.dataset.stream) whileChanging(done);
});

on("change", "form[data-instant]", (/** @type {HTMLFormElement} */ form) => form.requestSubmit());
