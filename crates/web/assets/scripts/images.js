// Images that are pasted or dropped on the composer. Each becomes a line of its text.

import { on } from "./dom.js";
import { report } from "./notices.js";
import { perform } from "./transport.js";

/** In base64, a larger one would be over the limit for an action. */
const MAX_MEBIBYTES = 11;

/** The images on their way, which a message must wait for. */
let storing = Promise.resolve();
let count = 0;

/**
 * @param {HTMLElement} composer
 * @param {File} file
 */
async function attach(composer, file) {
  if (file.size > MAX_MEBIBYTES << 20) {
    throw new Error(`${file.name} is over ${MAX_MEBIBYTES} MiB; name it with @ and its path.`);
  }
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
  const base64 = String(reader.result).replace(/^[^,]*,/, "");
  const { reply } = await perform({ operation: "images add", args: { name: file.name, base64 } });
  const box = /** @type {HTMLTextAreaElement} */ (composer.querySelector('[name="task"]'));
  box.value += `${box.value && !box.value.endsWith("\n") ? "\n" : ""}${reply}\n`;
  box.dispatchEvent(new Event("input", { bubbles: true }));
  box.focus();
}

/**
 * @param {HTMLElement} composer
 * @param {Event} event
 * @param {DataTransfer | null} data
 */
function take(composer, event, data) {
  if (!data?.files.length) return;
  event.preventDefault();
  for (const file of data.files) {
    count++;
    storing = storing
      .then(() => attach(composer, file))
      .catch(report)
      .finally(() => count--);
  }
}

on("paste", "#composer", (composer, /** @type {ClipboardEvent} */ event) => {
  // A spreadsheet also copies its cells as a picture, where their text is what the user means.
  const types = event.clipboardData?.types ?? [];
  if (types.includes("text/plain") && types.includes("text/html")) return;
  take(composer, event, event.clipboardData);
});
on("drop", "#composer", (composer, /** @type {DragEvent} */ event) =>
  take(composer, event, event.dataTransfer),
);
on("dragover", "#composer", (_, /** @type {DragEvent} */ event) => {
  if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
});

addEventListener(
  "submit",
  (event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    if (!count || form.id !== "composer") return;
    event.preventDefault();
    event.stopPropagation();
    storing.then(() => form.requestSubmit(event.submitter));
  },
  true,
);
