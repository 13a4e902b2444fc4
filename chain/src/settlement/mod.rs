//! Settles certified reward receipts on chain. `docs/settlement.md` describes the contracts and the limits.

pub mod bindings;
mod calldata;
mod sender;
mod setback;
mod settler;
mod transaction;
mod turn;
mod vault;

pub use calldata::{claim_call, hand_over_call, members, settle_call};
pub use sender::Sender;
pub use setback::{Hopeless, Setback, VaultProblem, WalletProblem};
pub use settler::{Payout, Progress, Settler};
pub(crate) use transaction::Transaction;
pub use transaction::{Call, Fees, MAX_CALLDATA};
pub use turn::{due_at, submitter};
pub use vault::{Code, Vault};
