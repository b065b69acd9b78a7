// Sends an action to the engine, once, however often the connection drops.

import { address } from "./dom.js";
import { withProgress } from "./notices.js";

const RETRIES = 10;
const RETRY_MILLISECONDS = 500;
const LOST =
  "The connection was lost, so it is not known whether that was done. It is safe to try again.";

/**
 * A listener for `cairn:order` may change it before it is sent.
 * @typedef {object} Order
 * @property {string} operation
 * @property {Record<string, any>} args
 * @property {string} [workspace] If it is not the page's own.
 * @property {HTMLButtonElement} [button]
 * @property {Promise<unknown>} [after] What must have ended first.
 */

/** @typedef {{ reply: any, outcome: import("./notices.js").Outcome }} Result */

/** The operation has done nothing, and its message says what would be lost. */
export class NeedsConsent extends Error {}

/**
 * The actions whose end was never heard, by their text. The engine knows a repeat by its id.
 * @type {Map<string, { id: string, sentAt: number }>}
 */
const unanswered = new Map();

/**
 * @param {Order} order
 * @param {HTMLElement} [stream] Gets the text that comes meanwhile.
 * @returns {Promise<Result>}
 */
export async function perform(order, stream) {
  await order.after;
  const { with: settings, ...args } = order.args;
  const body = JSON.stringify({ operation: order.operation, arguments: args, with: settings });
  const { id, sentAt } = unanswered.get(body) ?? { id: crypto.randomUUID(), sentAt: Date.now() };
  const place = { id, w: order.workspace ?? document.body.dataset.workspace ?? "" };
  const cancel = () => fetch(address("/cancel", { id }), { method: "POST" });
  return withProgress(cancel, async (tell) => {
    for (let attempt = 0; attempt <= RETRIES; attempt++) {
      const age = attempt || unanswered.has(body) ? String(Date.now() - sentAt) : "0";
      unanswered.delete(body);
      stream?.replaceChildren();
      try {
        const result = await exchange(address("/do", { ...place, age }), body, tell, stream);
        if (result) return result;
      } catch (error) {
        if (!(error instanceof TypeError)) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
    unanswered.set(body, { id, sentAt });
    throw new Error(LOST);
  });
}

/**
 * Gives nothing if the response breaks off.
 * @param {string} url
 * @param {string} body
 * @param {(stage: string) => void} tell
 * @param {HTMLElement} [stream]
 * @returns {Promise<Result | undefined>}
 */
async function exchange(url, body, tell, stream) {
  const response = await fetch(url, { method: "POST", body });
  if (!response.ok || !response.body) throw new Error(await response.text());
  let outcome = {};
  for await (const news of linesOf(response.body)) {
    if ("error" in news) throw new Error(news.error);
    if ("confirm" in news) throw new NeedsConsent(news.confirm);
    if ("reply" in news) return { reply: news.reply, outcome };
    if ("outcome" in news) outcome = news.outcome;
    else if ("stage" in news) tell(news.stage);
    else stream?.append(news.text);
  }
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
