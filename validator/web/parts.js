// The pieces that every view is made of. Strings only ever become text nodes, so no data can become markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/** @param {Element} element @param {Record<string, string | number>} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child || child === 0) element.append(child instanceof Node ? child : String(child));
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children @returns {HTMLElement} */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  fill(element, attributes, children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children @returns {Element} */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  fill(element, attributes, children);
  return element;
}

/** The page lies one folder below the API, also behind a proxy. @param {string} path @returns {string} */
export const apiUrl = (path) => `..${path}`;

/** @template T @param {string} path @returns {Promise<T>} */
export async function get(path) {
  const response = await fetch(apiUrl(path), { cache: "no-store" });
  const body = await response.json();
  if (!response.ok) throw new RangeError(body.message);
  return body;
}

/** @param {string} id @returns {string} */
export const short = (id) => (id.length > 24 ? `${id.slice(0, 12)}…${id.slice(-4)}` : id);
/** @param {string} id @returns {HTMLElement} */
export const hash = (id) => h("code", { title: id }, short(id));
/** @param {number} value @returns {string} */
export const count = (value) => value.toLocaleString("en");
/** @param {number} seconds @returns {string} */
export const time = (seconds) => `${new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`;
/** @param {string} wei @returns {string} */
export const necta = (wei) => `${(Number(BigInt(wei) / 10n ** 14n) / 1e4).toLocaleString("en")} NECTA`;
/** @param {...Child} children @returns {HTMLElement} */
export const note = (...children) => h("p", { class: "note" }, ...children);
/** @param {string} tone @param {string} text @returns {HTMLElement} */
export const toned = (tone, text) => h("span", { class: tone }, text);
/** @param {string} title @param {...Child} children @returns {HTMLElement} */
export const section = (title, ...children) => h("section", {}, h("h2", {}, title), ...children);

/** @param {(string | number)[]} route @param {...Child} children @returns {HTMLElement} */
export function link(route, ...children) {
  return h("a", { href: `#/${route.map((part) => encodeURIComponent(part)).join("/")}` }, ...children);
}

/** @param {[string, Child][]} pairs @returns {HTMLElement} */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h("dl", {}, ...known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

/** A wide table scrolls by itself, also by keyboard. @param {string} label @param {Node} inner @returns {HTMLElement} */
export const scrolling = (label, inner) => h("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label }, inner);

/** @param {string} label @param {string[]} headings @param {Child[][]} rows @returns {HTMLElement} */
export function table(label, headings, rows) {
  if (rows.length === 0) return note("None yet.");
  const head = h("thead", {}, h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading))));
  const body = h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((cell) => h("td", {}, cell)))));
  return scrolling(label, h("table", {}, head, body));
}

/** A bar from one fraction of its track to another. @param {string} tone @param {number} from @param {number} to @returns {HTMLElement} */
export function bar(tone, from, to) {
  const filled = h("span", {});
  Object.assign(filled.style, { marginLeft: `${100 * from}%`, width: `${100 * (to - from)}%` });
  return h("span", { class: `track ${tone}`, "aria-hidden": "true" }, filled);
}

/** @param {string | undefined} cursor @returns {string} */
export const after = (cursor) => (cursor ? `&cursor=${cursor}` : "");

/** @param {(string | number)[]} route @param {string | null} cursor @returns {Child} */
export const nextPage = (route, cursor) => cursor && h("p", {}, link([...route, cursor], "Next page"));
