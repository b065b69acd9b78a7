// `/` at the start of a task offers workflows, and `@` anywhere offers files.

import { address, all, byId } from "./dom.js";

/** @typedef {{ value: string, about?: string }} Suggestion */

const MOST = 8;
const PAUSE_MILLISECONDS = 80;

/**
 * @param {HTMLInputElement} box
 * @param {(workflow: string) => void} chooseWorkflow
 */
export function suggestIn(box, chooseWorkflow) {
  const list = byId("suggestions");
  let search = new AbortController();

  /** The sign and the word before the caret. */
  function typed() {
    const before = box.value.slice(0, box.selectionStart ?? 0);
    const word = before.match(/^\/[\w-]*$/)?.[0] ?? before.slice(-300).match(/(?<!\S)@\S*$/)?.[0];
    return word
      ? {
          sign: word[0],
          word: word.slice(1),
          start: before.length - word.length,
          end: before.length,
        }
      : null;
  }

  /** @param {Suggestion[]} suggestions */
  function show(suggestions) {
    list.replaceChildren(...suggestions.slice(0, MOST).map(option));
    list.hidden = !suggestions.length;
    highlight(list.firstElementChild);
  }

  /** @param {Element | null} chosen */
  function highlight(chosen) {
    for (const one of list.children) one.ariaSelected = String(one === chosen);
    if (chosen) box.setAttribute("aria-activedescendant", chosen.id);
    else box.removeAttribute("aria-activedescendant");
  }

  /** @param {HTMLElement} chosen */
  function accept({ dataset: { value = "" } }) {
    const place = typed();
    show([]);
    if (!place) return;
    box.setRangeText(place.sign === "/" ? "" : `${value} `, place.start, place.end, "end");
    box.dispatchEvent(new Event("input", { bubbles: true }));
    if (place.sign === "/") chooseWorkflow(value);
  }

  box.addEventListener("input", async () => {
    search.abort();
    search = new AbortController();
    const [place, { signal }] = [typed(), search];
    if (place?.sign !== "@") return show(place ? workflowsLike(place.word) : []);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
    const found = fetch(address("/part/paths", { q: place.word }), { signal }).then((it) =>
      it.json(),
    );
    const paths = /** @type {string[]} */ (await found.catch(() => []));
    if (!signal.aborted) show(paths.map((value) => ({ value })));
  });

  box.addEventListener("keydown", (event) => {
    const [chosen] = all("[aria-selected=true]", list);
    if (!chosen || event.isComposing || event.shiftKey) return;
    if (event.key === "ArrowDown") highlight(chosen.nextElementSibling ?? list.firstElementChild);
    else if (event.key === "ArrowUp")
      highlight(chosen.previousElementSibling ?? list.lastElementChild);
    else if (event.key === "Enter" || event.key === "Tab") accept(chosen);
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  });

  box.addEventListener("blur", () => {
    search.abort();
    show([]);
  });

  list.addEventListener("mousedown", (event) => {
    event.preventDefault();
    const chosen = /** @type {Element} */ (event.target).closest("li");
    if (chosen) accept(chosen);
  });
}

/** @param {string} word */
function workflowsLike(word) {
  const known = /** @type {HTMLOptionElement[]} */ (all("#composer option[data-about]"));
  const place = (/** @type {HTMLOptionElement} */ it) => it.value.indexOf(word.toLowerCase());
  const alike = known.filter((it) => place(it) >= 0).sort((a, b) => place(a) - place(b));
  return alike.map((it) => ({ value: it.value, about: it.dataset.about }));
}

/**
 * @param {Suggestion} suggestion
 * @param {number} index
 */
function option({ value, about = "" }, index) {
  const item = Object.assign(document.createElement("li"), {
    id: `suggestion-${index}`,
    role: "option",
  });
  item.dataset.value = value;
  item.append(value, Object.assign(document.createElement("small"), { textContent: about }));
  return item;
}
