// A project's epochs, and one snapshot with its weights.

import { after, bar, count, facts, get, h, hash, link, necta, nextPage, note, section, table, time } from "./parts.js";
import { roundTable } from "./rounds.js";

/** @import { Epoch, Page, Project, RoundSummary, Weights } from "./api" */
/** @import { Child } from "./parts.js" */

/** @param {string} id @returns {Promise<Child[]>} */
export async function project(id) {
  /** @type {[Project, Page<Epoch>, Page<RoundSummary>]} */
  const [about, epochs, rounds] = await Promise.all([
    get(`/v1/overview/projects/${id}`), get(`/v1/projects/${id}/epochs?limit=12`), get(`/v1/projects/${id}/rounds?limit=20`),
  ]);
  const row = (/** @type {Epoch} */ { epoch, starts_at, status, rounds, totals }) => [
    link(["snapshot", id, epoch], epoch), time(starts_at), status, count(rounds), totals && count(totals.units),
  ];
  return [
    h("h1", {}, about.name ?? "A project"),
    note(h("code", {}, about.project_id)),
    section("Epochs", table("Epochs", ["Snapshot", "Starts", "State", "Rounds", "Units earned"], epochs.items.map(row))),
    section("Latest rounds", roundTable(rounds.items)),
  ];
}

/** @param {string} id @param {string} epoch @param {string} [cursor] @returns {Promise<Child[]>} */
export async function snapshot(id, epoch, cursor) {
  /** @type {Weights} */
  const weights = await get(`/v1/overview/weights/${id}/${epoch}?limit=50${after(cursor)}`);
  const rows = weights.items.map(({ rank, node_id, subscription_id, collateral, reputation, share }) => [
    count(rank), link(["miner", subscription_id], h("code", {}, node_id)), necta(collateral), reputation,
    `${(100 * share).toPrecision(3)}%`, bar("good", 0, share / weights.largest_share),
  ]);
  const excluded = weights.exclusions.map(({ subscription_id, reason }) => [link(["miner", subscription_id], hash(subscription_id)), reason]);
  return [
    h("h1", {}, `Snapshot of epoch ${epoch}`),
    section(
      "Summary",
      facts([
        ["Project", link(["project", id], hash(id))], ["Miners", count(weights.entries)], ["Excluded", count(weights.excluded)],
        ["Beacon block", count(weights.beacon_block)], ["Certified hash", link(["certificate", "snapshot", weights.subject], hash(weights.set_hash))],
      ]),
    ),
    section(
      "Weights, heaviest first",
      table("Weights", ["Rank", "Miner", "Bond", "Reputation", "Share of weight", ""], rows),
      nextPage(["snapshot", id, epoch], weights.next_cursor),
    ),
    excluded.length > 0 && section(`Excluded: ${excluded.length} of ${count(weights.excluded)}`, table("Excluded", ["Subscription", "Reason"], excluded)),
  ];
}
