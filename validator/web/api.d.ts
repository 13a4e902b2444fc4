// The parts of the API's replies that the page reads. /openapi.json has the whole of each.

export interface Page<T> { items: T[]; next_cursor: string | null }
interface Duty { epoch: number; stage: string; problem: string | null }

export interface NodeStatus {
  network: string; version: string; set_id: number; validator: number | null; validators: number; quorum: number;
  serves_necter: boolean; membership: string | null; not_ready: string[]; alarms: { id: string; message: string }[];
  head: { number: number } | null; peers: number[]; open_rounds: number; undelivered: number;
  next_deadline_secs: number | null; signers: { validator: number; signed: number; missed: number }[];
  snapshots: Duty[]; closes: Duty[]; rounds_problem: string | null; delivery_problem: string | null;
  settlement: { problem: string | null } | null; reports: { at: number; message: string }[];
  interfold: { finalized: { number: number }; problem: string | null } | null;
}

export interface CertifiedRoot {
  root: string; set_id: number; signers: number[]; claims: number; kind: string; subject: string; round_id: string | null;
}
export interface Certificate {
  claim: { kind: string; at: number; subject: string; digest: string }; signers: number[]; signature: string;
}
export interface Project { project_id: string; name: string | null; epoch_secs: number; snapshot_epoch: number | null }
export interface Epoch { epoch: number; status: string; starts_at: number; rounds: number; totals?: { units: number } }

export interface Weights extends Page<{
  rank: number; node_id: string; subscription_id: string; collateral: string; reputation: number; share: number;
}> {
  set_hash: string; subject: string; beacon_block: number; entries: number; largest_share: number;
  excluded: number; exclusions: { subscription_id: string; reason: string }[];
}

export interface RoundSummary {
  round_id: string; state: string; created_at: number; project_id: string; function: string; epoch: number; seq: number;
  votes: number; agreeing?: number; audited?: boolean; receipt_hash?: string; gas_used?: number;
}
export interface Seat { position: number; role: string; node_key: string; node_id: string }
export interface Round extends RoundSummary {
  committee?: { draw: Seat[]; k_eff: number; b_eff: number; quorum: number };
  offers: { position: number; offered_at: number; answer: string; deadline: number }[];
  votes_detail: { public_key: string; receipt_hash: string }[];
  finality?: { voters: { public_key: string }[] };
  certificate?: Certificate;
}

export interface Answer {
  question: string; answer: string; details: string[]; transaction: string | null; remedy: string | null;
}
export interface Standing { epoch: number; reputation: number }
export interface Explanation {
  round: Answer | null; more: number;
  subscriptions: {
    subscription_id: string; project_id: string; owner: string; node_id: string; reputations: Standing[]; answers: Answer[];
  }[];
}

export interface InterfoldRequest {
  e3_id: string; subject: string; state: string; request_time: number | null; seed: string | null;
  members: string[] | null; failure_reason: number | null; differences: string[];
}
export interface Hit { type: string; id: string; label: string }
