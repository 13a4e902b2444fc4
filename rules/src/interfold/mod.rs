//! Interfold's sortition. A [`Replay`] takes the deployment's events and rebuilds each request as a [`Sortition`],
//! whose [`Verdict`] says whether the chain followed the rules. `docs/interfold.md` states them.

mod admission;
mod audit;
mod calls;
mod candidates;
mod committee;
mod draw;
mod error;
mod event;
mod ledger;
pub mod odds;
pub mod operator;
mod prediction;
mod replay;
mod search;
mod seed;
mod sortition;
mod terms;
mod timeline;
mod verdict;

pub use admission::AdmissionPolicy;
pub use calls::{Finalization, Revert};
pub use candidates::{Candidate, Candidates, Insertion};
pub use committee::{Committee, CommitteeRecord, aggregator, claim_key, committee_hash};
pub use draw::{Draw, Ticket};
pub use error::HistoryError;
pub use event::{Change, Event, Moment, OperatorChange, RequestChange, Setting, Stage, Threshold, e3_id, e3_id_parts};
pub use ledger::{Entrant, Pool, Status};
pub use prediction::{Conduct, Prediction};
pub use replay::{Answer, Replay};
pub use search::{DEFAULT_BUDGET, Search};
pub use seed::{Response, Unusable, VrfRequest, block_hash_seed, vrf_seed};
pub use sortition::{Sortition, Submission};
pub use terms::{Entropy, Terms};
pub use verdict::{Difference, Reason, Verdict};
