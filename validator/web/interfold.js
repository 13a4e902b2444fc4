// Interfold's requests and their committees.

import { after, facts, get, h, hash, link, nextPage, note, section, table, time, toned } from "./parts.js";

/** @import { InterfoldRequest, NodeStatus, Page } from "./api" */
/** @import { Child } from "./parts.js" */

/** @param {InterfoldRequest} request @returns {HTMLElement} */
function state({ state, failure_reason }) {
  const tone = state === "certified" ? "good" : state === "differs" ? "bad" : "wait";
  return toned(tone, failure_reason === null ? state : `${state}, with reason ${failure_reason}`);
}

/** @param {string} [cursor] @returns {Promise<Child[]>} */
export async function interfold(cursor) {
  /** @type {NodeStatus} */
  const node = await get("/v1/node");
  const title = h("h1", {}, "Interfold's committees");
  if (!node.interfold) return [title, note("This validator has read no Interfold deployment.")];
  /** @type {Page<InterfoldRequest>} */
  const page = await get(`/v1/interfold/committees?limit=50${after(cursor)}`);
  const row = (/** @type {InterfoldRequest} */ request) => [
    link(["request", request.e3_id], hash(request.e3_id)), state(request), request.members?.length, request.request_time && time(request.request_time),
  ];
  return [title, section("Newest first", table("Requests", ["Request", "State", "Members", "Requested"], page.items.map(row)), nextPage(["interfold"], page.next_cursor))];
}

/** @param {string} id @returns {Promise<Child[]>} */
export async function request(id) {
  /** @type {InterfoldRequest} */
  const found = await get(`/v1/interfold/committees/${id}`);
  const members = found.members?.map((member, party) => [party, h("code", {}, member)]);
  return [
    h("h1", {}, "Interfold request: ", state(found)),
    note(h("code", {}, found.e3_id)),
    section(
      "Request",
      facts([
        ["Requested", found.request_time && time(found.request_time)], ["Seed", found.seed && hash(found.seed)],
        ["Certificate", members && link(["certificate", "interfold", found.subject], hash(found.subject))],
      ]),
      ...found.differences.map((difference) => h("p", { class: "bad" }, difference)),
    ),
    members && section("Committee", table("Committee", ["Party id", "Operator"], members)),
  ];
}
