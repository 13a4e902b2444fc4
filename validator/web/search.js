// What an id or a name stands for.

import { apiUrl, get, h, hash, link, note, section, table } from "./parts.js";

/** @import { Hit } from "./api" */
/** @import { Child } from "./parts.js" */

/** For what the page has no view of, the route that serves it. */
const ROUTES = new Map([["module", "/v1/modules"], ["receipt", "/v1/explorer/receipts"], ["slash", "/v1/slashes"]]);
const VIEWS = new Map([["epoch", "snapshot"], ["account", "miner"], ["device", "miner"]]);

/** @param {string} query @returns {Promise<Child[]>} */
export async function search(query) {
  /** @type {{items: Hit[]}} */
  const { items } = await get(`/v1/explorer/search?q=${query}`);
  const row = (/** @type {Hit} */ { type, id, label }) => {
    const route = ROUTES.get(type);
    return [route ? h("a", { href: apiUrl(`${route}/${id}`) }, label) : link([VIEWS.get(type) ?? type, ...id.split("/")], label), type, hash(id)];
  };
  const found = items.length > 0 ? table("Results", ["Result", "Kind", "Id"], items.map(row)) : note("Nothing has that id or name.");
  return [h("h1", {}, `Search for ${decodeURIComponent(query)}`), section("Results", found)];
}
