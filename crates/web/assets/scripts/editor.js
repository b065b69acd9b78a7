// The editor of a workflow's file.

import { all, byId, on } from "./dom.js";
import { report } from "./notices.js";
import { refresh, whenDrawn } from "./page.js";

function numberLines() {
  const [box] = /** @type {HTMLTextAreaElement[]} */ (all("textarea.source"));
  if (!box) return;
  const numbers = byId("line-numbers");
  numbers.textContent = box.value
    .split("\n")
    .map((_, at) => at + 1)
    .join("\n");
  numbers.scrollTop = box.scrollTop;
  box.onscroll = () => numbers.scrollTo(0, box.scrollTop);
}

for (const type of ["input", "change"]) on(type, "#editor", numberLines);
whenDrawn(numberLines);
// The file may have changed since the draft began.
on("click", "#editor [type=reset]", () => setTimeout(() => refresh().catch(report)));
