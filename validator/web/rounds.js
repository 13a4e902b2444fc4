// Lists of rounds, and one round as a timeline.

import { after, apiUrl, bar, count, get, h, hash, link, nextPage, note, section, table, time, toned } from "./parts.js";

/** @import { Explanation, Page, Round, RoundSummary, Seat } from "./api" */
/** @import { Child } from "./parts.js" */

/** @param {RoundSummary} round @returns {HTMLElement} */
function state({ state, audited, agreeing, votes }) {
  if (state === "finalized" && agreeing !== votes) return toned("wait", "certified over dissent");
  if (state === "finalized") return toned("good", audited ? "certified, audited" : "certified");
  if (state === "fallback") return toned("good", "run by validators");
  return toned(state === "failed" ? "bad" : "wait", state === "escalated" ? "contested" : state.replace("_", " "));
}

/** @param {RoundSummary[]} items @returns {HTMLElement} */
export function roundTable(items) {
  const row = (/** @type {RoundSummary} */ round) => [
    link(["round", round.round_id], hash(round.round_id)),
    state(round),
    round.agreeing === undefined ? round.votes : `${round.agreeing} of ${round.votes}`,
    `${round.epoch} / ${round.seq}`,
    round.function,
  ];
  return table("Rounds", ["Round", "State", "Votes", "Epoch / seq", "Function"], items.map(row));
}

/** @param {string} [cursor] @returns {Promise<Child[]>} */
export async function rounds(cursor) {
  /** @type {Page<RoundSummary>} */
  const page = await get(`/v1/explorer/rounds?limit=50${after(cursor)}`);
  return [h("h1", {}, "Rounds"), section("Newest first", roundTable(page.items), nextPage(["rounds"], page.next_cursor))];
}

/** @param {Round} round @param {Seat} seat @param {string} answer @returns {[string, string]} Its tone and its words. */
function conduct(round, seat, answer) {
  const voted = new Set(round.votes_detail.filter((vote) => vote.public_key === seat.node_key).map((vote) => vote.receipt_hash));
  if (answer !== "accepted") return ["wait", answer === "declined" ? "declined" : "did not answer"];
  if (round.finality?.voters.some((voter) => voter.public_key === seat.node_key)) return ["good", "agreed"];
  if (voted.size === 0) return ["bad", "missed its lease"];
  if (voted.size > 1) return ["bad", "voted twice"];
  if (!round.receipt_hash) return ["wait", "voted"];
  return ["bad", voted.has(round.receipt_hash) ? "cast no valid vote" : "dissented"];
}

/** @param {Round} round @param {string} role @returns {HTMLElement | undefined} */
function offers(round, role) {
  const span = Math.max(1, ...round.offers.map((offer) => offer.deadline - round.created_at));
  const rows = round.offers.flatMap(({ position, offered_at, answer, deadline }) => {
    const seat = round.committee?.draw[position];
    if (seat?.role !== role) return [];
    const [[tone, words], from, to] = [conduct(round, seat, answer), offered_at - round.created_at, deadline - round.created_at];
    const vote = round.votes_detail.find((vote) => vote.public_key === seat.node_key);
    const miner = link(["miner", seat.node_key], h("code", {}, seat.node_id));
    return [[position, toned(tone, words), miner, vote && hash(vote.receipt_hash), `${from} to ${to} s`, bar(tone, from / span, to / span)]];
  });
  return rows.length > 0 ? table(`Offers to ${role} miners`, ["Seat", "What it did", "Miner", "Its result", "Its time", ""], rows) : undefined;
}

/** @param {string} tone @param {string} title @param {Child} body @returns {Child} */
function step(tone, title, body) {
  return body && h("li", { class: tone }, h("strong", {}, title), body instanceof Node ? body : h("p", {}, body));
}

/** @param {string} id @returns {Promise<Child[]>} */
export async function round(id) {
  /** @type {[Round, Explanation]} */
  const [round, why] = await Promise.all([get(`/v1/explorer/rounds/${id}`), get(`/v1/explain/${id}`)]);
  const { certificate, committee, receipt_hash } = round;
  const [cause, outcome] = (why.round?.answer ?? "").split(/(?<=\.) /);
  const signed = certificate && link(["certificate", "round", certificate.claim.subject], `Signed by validators ${certificate.signers.join(", ")}`);
  const bundle = h("a", { class: "button", href: apiUrl(`/v1/bundles/rounds/${id}`), download: "bundle.json" }, "Download the bundle");
  const snapshot = committee && link(["snapshot", round.project_id, round.epoch], "the epoch's snapshot");
  return [
    h("h1", {}, `Round ${round.seq} of epoch ${round.epoch}: `, state(round)),
    note(h("code", {}, round.round_id)),
    section(
      "Timeline",
      h(
        "ol", { class: "timeline" },
        step("good", "Issued", h("p", {}, h("code", {}, round.function), ` at ${time(round.created_at)}, for `, link(["project", round.project_id], hash(round.project_id)))),
        step("good", "Drawn", committee && h("p", {}, `${committee.k_eff} primaries and ${committee.b_eff} backups from `, snapshot)),
        step("good", "Offers and votes", offers(round, "primary")),
        step("wait", "Backups called", offers(round, "backup")),
        step(cause.includes("contested") ? "bad" : "good", committee ? "Tally" : "Fallback", cause),
        step(certificate ? "good" : "wait", round.audited === false ? "No audit" : certificate ? "Audit" : "Outcome", outcome),
        step("good", "Certificate", signed && receipt_hash && h("p", {}, signed, ": result ", hash(receipt_hash), `, ${count(round.gas_used ?? 0)} gas`)),
      ),
    ),
    certificate && section("Check it yourself", h("p", {}, bundle), note(h("code", {}, "quorate audit --network network.json bundle.json"))),
  ];
}
