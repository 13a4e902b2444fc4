// The validator's health, and who signed the latest certificates.

import { apiUrl, count, facts, get, h, hash, link, note, scrolling, section, table, time, toned } from "./parts.js";
import { roundTable } from "./rounds.js";

/** @import { Certificate, CertifiedRoot, NodeStatus, Page, Project, RoundSummary } from "./api" */
/** @import { Child } from "./parts.js" */

const LETTERS = new Map([["snapshot", "S"], ["round", "R"], ["rewards", "C"], ["reputation", "C"], ["validators", "V"], ["interfold", "I"]]);

/** @returns {Promise<Child[]>} */
export async function overview() {
  /** @type {[NodeStatus, Page<CertifiedRoot>, Page<Project>, Page<RoundSummary>]} */
  const [node, roots, projects, latest] = await Promise.all([
    get("/v1/node"), get("/v1/overview/certificates?limit=24"), get("/v1/overview/projects"), get("/v1/explorer/rounds?limit=6"),
  ]);
  const projectRows = projects.items.map(({ project_id, name, epoch_secs, snapshot_epoch }) => [
    link(["project", project_id], name ?? hash(project_id)),
    `${epoch_secs / 3600} h`,
    snapshot_epoch === null ? "none" : link(["snapshot", project_id, snapshot_epoch], `epoch ${snapshot_epoch}`),
  ]);
  const reports = node.reports.slice(-5).reverse().map(({ at, message }) => h("p", {}, toned("note", `${time(at)} `), message));
  return [
    h("h1", {}, `${node.validator === null ? "A validator" : `Validator ${node.validator}`} of ${node.network}`),
    note(`Set ${node.set_id} has ${node.validators} validators, and ${node.quorum} are a quorum.`),
    health(node),
    section("Latest certificates", grid(node, roots.items.filter((root) => root.set_id === node.set_id))),
    node.serves_necter && section("Projects", table("Projects", ["Project", "Epoch length", "Snapshot"], projectRows)),
    node.serves_necter && section("Latest rounds", roundTable(latest.items)),
    reports.length > 0 && section("Latest reports", ...reports),
  ];
}

/** @param {NodeStatus} node @returns {HTMLElement} */
function health(node) {
  const duties = [...node.snapshots, ...node.closes].map((duty) => duty.problem);
  const others = [node.membership, node.rounds_problem, node.delivery_problem, node.settlement?.problem, node.interfold?.problem];
  const hasQuorum = node.peers.length + 1 >= node.quorum;
  return section(
    "Health",
    facts([
      ["State", node.not_ready.length === 0 ? toned("good", "Ready") : toned("bad", "Not ready")],
      ["Alarms", node.alarms.length === 0 ? "None" : toned("bad", String(node.alarms.length))],
      ["Block", node.head && count(node.head.number)],
      ["Peers", toned(hasQuorum ? "" : "bad", `${node.peers.length} connected`)],
      ["Open rounds", count(node.open_rounds)],
      ["Next snapshot due", node.next_deadline_secs !== null && `in ${Math.ceil(node.next_deadline_secs / 60)} min`],
    ]),
    ...node.not_ready.map((reason) => h("p", { class: "bad" }, reason)),
    ...[...duties, ...others].map((problem) => problem && h("p", { class: "wait" }, problem)),
  );
}

/** @param {NodeStatus} node @param {CertifiedRoot[]} roots @returns {HTMLElement} */
function grid(node, roots) {
  if (roots.length === 0) return note("None yet.");
  const heading = (/** @type {CertifiedRoot} */ { kind, subject, claims, round_id }) => {
    const letter = link(round_id ? ["round", round_id] : ["certificate", kind, subject], LETTERS.get(kind));
    letter.title = letter.ariaLabel = claims > 1 ? `${kind}, and ${claims - 1} more claims` : kind;
    return h("th", { scope: "col" }, letter);
  };
  const row = (/** @type {number} */ validator) => {
    const heard = node.signers[validator];
    const cells = roots.map(({ signers }) => {
      const [tone, label] = signers.includes(validator) ? ["good", "in the certificate"] : ["", "not in the certificate"];
      return h("td", {}, h("span", { class: `cell ${tone}`, role: "img", "aria-label": label }));
    });
    const tally = heard && heard.signed + heard.missed > 0 && toned(heard.missed > heard.signed ? "bad" : "", ` (${heard.signed}/${heard.signed + heard.missed})`);
    return h("tr", {}, h("th", { scope: "row" }, `Validator ${validator}`, tally), ...cells);
  };
  const head = h("thead", {}, h("tr", {}, h("td", {}), ...roots.map(heading)));
  const body = h("tbody", {}, ...Array.from({ length: node.validators }, (_, validator) => row(validator)));
  return h(
    "div", {},
    scrolling("Validators against certificates", h("table", { class: "grid" }, head, body)),
    note(
      "Newest first: Snapshot, Round, Close, Validator set, Interfold. A certificate holds only the first quorum that " +
        "arrived. The brackets count all that a validator was heard to sign.",
    ),
  );
}

/** @param {string} kind @param {string} subject @returns {Promise<Child[]>} */
export async function certificate(kind, subject) {
  const path = `/v1/certificates/${kind}/${subject}`;
  /** @type {Certificate} */
  const { claim, signers } = await get(path);
  return [
    h("h1", {}, `Certificate of kind ${claim.kind}`),
    section(
      "Claim",
      facts([["Subject", hash(claim.subject)], ["Digest", hash(claim.digest)], ["At", time(claim.at)], ["Signers", signers.join(", ")]]),
      h("p", {}, h("a", { class: "button", href: apiUrl(path), download: "certificate.json" }, "Download")),
      note("Check it offline with ", h("code", {}, "quorate verify --network network.json certificate.json")),
    ),
  ];
}
