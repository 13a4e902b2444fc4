// A miner's reputation over time, and why it stands as it does.

import { get, h, hash, link, note, section, svg } from "./parts.js";

/** @import { Answer, Explanation, Standing } from "./api" */
/** @import { Child } from "./parts.js" */

/** @param {Standing[]} standings @returns {Element} */
function chart(standings) {
  if (standings.length === 0) return note("No epoch has closed yet.");
  const [first, last] = [standings[0].epoch, standings[standings.length - 1].epoch];
  const values = [5000, ...standings.map((standing) => standing.reputation)];
  const [low, high] = [Math.floor((Math.min(...values) - 1) / 500) * 500, Math.ceil((Math.max(...values) + 1) / 500) * 500];
  const x = (/** @type {number} */ epoch) => 60 + (420 * (epoch - first)) / Math.max(1, last - first);
  const y = (/** @type {number} */ reputation) => 130 - (120 * (reputation - low)) / (high - low);
  const label = `Reputation at each close: ${standings.map((standing) => standing.reputation).join(", ")}`;
  return svg(
    "svg", { viewBox: "0 0 500 155", role: "img", "aria-label": label },
    ...[low, 5000, high].flatMap((level) => [svg("line", { x1: 50, x2: 490, y1: y(level), y2: y(level) }), svg("text", { x: 0, y: y(level) + 4 }, level)]),
    svg("text", { x: 50, y: 150 }, `epoch ${first}`),
    last > first && svg("text", { x: 490, y: 150, "text-anchor": "end" }, `epoch ${last}`),
    svg("polyline", { points: standings.map(({ epoch, reputation }) => `${x(epoch)},${y(reputation)}`).join(" ") }),
    ...standings.map(({ epoch, reputation }) => svg("circle", { cx: x(epoch), cy: y(reputation), r: 4 }, svg("title", {}, `${reputation} at epoch ${epoch}`))),
  );
}

/** With a link for each round that it names. @param {string} text @returns {Child[]} */
const linked = (text) => text.split(/(task:0x[0-9a-f]{64})/).map((part, index) => (index % 2 ? link(["round", part], hash(part)) : part));

/** @param {Answer} answer @returns {HTMLElement} */
function answered({ question, answer, details, transaction, remedy }) {
  return section(
    question,
    h("p", {}, ...linked(answer)),
    ...details.map((detail) => note(...linked(detail))),
    transaction && note("Transaction ", h("code", {}, transaction)),
    remedy && h("p", {}, `Remedy: ${remedy}.`),
  );
}

/** @param {string} id A node key, node id, subscription or owner. @returns {Promise<Child[]>} */
export async function miner(id) {
  /** @type {Explanation} */
  const { subscriptions, more } = await get(`/v1/explain/${id}`);
  const shown = subscriptions.flatMap(({ node_id, owner, project_id, reputations, answers }) => [
    h("h1", {}, `Miner ${node_id}`),
    note("Owned by ", link(["miner", owner], hash(owner)), ", in project ", link(["project", project_id], hash(project_id))),
    section("Reputation", chart(reputations)),
    ...answers.map(answered),
  ]);
  return [...shown, more > 0 && note(`${more} more subscriptions match. Search for one by its node key.`)];
}
