// Shows the view that the address names, and keeps it up to date.

import { interfold, request } from "./interfold.js";
import { miner } from "./miner.js";
import { certificate, overview } from "./overview.js";
import { h, note } from "./parts.js";
import { project, snapshot } from "./projects.js";
import { round, rounds } from "./rounds.js";
import { search } from "./search.js";

/** @typedef {(...parts: string[]) => Promise<import("./parts.js").Child[]>} View */

const REFRESH_MS = 1500;
/** @type {Map<string, View>} */
const views = new Map(Object.entries({ "": overview, certificate, interfold, miner, project, request, round, rounds, search, snapshot }));
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const offline = /** @type {HTMLElement} */ (document.querySelector("#offline"));
const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const box = /** @type {HTMLInputElement} */ (document.querySelector("input"));
let latest = 0;

/** @returns {Promise<HTMLElement>} */
async function build() {
  try {
    // Each part goes into a request's path or query, and must stay one part there.
    const [name = "", ...parts] = location.hash.slice(2).split("/").map((part) => encodeURIComponent(decodeURIComponent(part)));
    const view = views.get(name);
    if (!view) throw new RangeError("no such page");
    return h("div", {}, ...(await view(...parts)));
  } catch (error) {
    if (!(error instanceof RangeError || error instanceof URIError)) throw error;
    return h("div", {}, h("h1", {}, "Nothing to show"), note(error.message));
  }
}

/** Replaces only what has changed, so that focus, selection and scrolling stay. @param {Node} old @param {Node} fresh */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.cloneNode(false).isEqualNode(fresh.cloneNode(false))) return void old.parentNode?.replaceChild(fresh, old);
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (olds[index] ? patch(olds[index], child) : old.appendChild(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

/** @param {boolean} hasMoved */
async function show(hasMoved) {
  const [turn, started] = [++latest, performance.now()];
  try {
    const view = await build();
    if (turn !== latest) return;
    offline.textContent = "";
    if (main.firstChild && !hasMoved) patch(main.firstChild, view);
    else main.replaceChildren(view);
    document.title = `${main.querySelector("h1")?.textContent} · Quorate`;
    if (hasMoved) main.focus({ preventScroll: true });
    if (hasMoved) scrollTo(0, 0);
    if (hasMoved && !location.hash.startsWith("#/search/")) box.value = "";
  } catch {
    offline.textContent = "The validator does not answer. What is shown may be old.";
  }
  // A view that is costly for the validator is asked for less often.
  const refresh = () => turn === latest && (document.hidden ? setTimeout(refresh, REFRESH_MS) : show(false));
  setTimeout(refresh, Math.max(REFRESH_MS, 10 * (performance.now() - started)));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = `#/search/${encodeURIComponent(box.value.trim())}`;
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === box) return;
  event.preventDefault();
  box.select();
});
addEventListener("hashchange", () => show(true));
show(false);
