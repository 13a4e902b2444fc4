//! The layout of a validator's main database. Numbers in keys are big-endian. A change here is a new format version.

use crate::{Format, Table};

pub const FORMAT: Format = Format { name: "quorate store", version: 1 };

/// Stream → the follower's cursor.
pub const EVENT_CURSORS: Table = Table(1);
/// Stream ‖ seq → a contract's log.
pub const EVENTS: Table = Table(2);

/// Root → `SignedBatch`.
pub(crate) const BATCHES: Table = Table(3);
/// Kind ‖ subject → root ‖ `Claim`.
pub(crate) const CLAIMS: Table = Table(4);
/// Kind ‖ subject ‖ digest → body.
pub(crate) const BODIES: Table = Table(5);
/// Counter → root ‖ the latest `at` of its claims, in the order stored.
pub(crate) const JOURNAL: Table = Table(6);
/// A peer's key → how far we have read its journal; the empty key → our own journal's state.
pub(crate) const JOURNAL_CURSORS: Table = Table(7);
/// Lane ‖ journal counter ‖ index → `Claim`.
pub(crate) const OUTBOX: Table = Table(8);

/// Hash → a sealed document, as served.
pub const SEALED: Table = Table(9);
/// Cursor → the submission's intake, while any of its rounds is open.
pub const OPEN_SUBMISSIONS: Table = Table(10);
/// Project ‖ epoch ‖ seq → the round's entry.
pub const ROUNDS: Table = Table(11);
/// Round id → its key in `ROUNDS`.
pub const ROUND_IDS: Table = Table(12);
/// Cursor ‖ index → the round's key in `ROUNDS`.
pub const ROUND_ORDER: Table = Table(13);

/// Hash → a consensus object.
pub const CONSENSUS: Table = Table(14);
/// Address → a `.hbc` file.
pub const MODULES: Table = Table(15);
/// Hash → a binding whose signatures were verified.
pub const BINDINGS: Table = Table(16);
/// Digest ‖ key → an Ed25519 signature over Necter's form.
pub const ENDORSEMENTS: Table = Table(17);
/// Snapshot subject → the beacon block that we signed over.
pub const WATCHES: Table = Table(18);

/// Place → the hash of the first document that was sealed for it.
pub const PLACES: Table = Table(19);
/// Epoch subject → the cursor of its first close.
pub const EPOCH_CLOSES: Table = Table(20);
/// Cursor → the close's notice, until its claims are certified.
pub const OPEN_CLOSES: Table = Table(21);

/// Id → a validator set whose announcement is finalized.
pub const SETS: Table = Table(25);

/// The empty key → the time before which nothing is kept; a project → its first epoch from that time on.
pub const HORIZONS: Table = Table(26);

/// Id → an evidence file.
pub const EVIDENCE: Table = Table(22);
/// Counter → its summary, in the order found.
pub const EVIDENCE_ORDER: Table = Table(23);
/// The accused → how many files are kept against it.
pub const EVIDENCE_COUNTS: Table = Table(24);

/// E3 id → why that Interfold request gets no signature.
pub const RULINGS: Table = Table(40);

// What follows serves only the API. A class is project ‖ module ‖ tag, and a round's position is its `ROUND_ORDER` key.

/// Manifest hash → a signed manifest that verified.
pub const SIGNED_MANIFESTS: Table = Table(50);
/// Registry event's seq → when and in what transaction that version was published.
pub const PUBLICATIONS: Table = Table(51);
/// Address → what the API shows of the module.
pub const MODULE_CARDS: Table = Table(52);
/// Name → how far a list has been kept; project → the last version announced.
pub const LISTING_MARKS: Table = Table(53);
/// Class ‖ position → the summary of a round that has ended.
pub const LISTED_ROUNDS: Table = Table(54);
/// Class ‖ start ‖ project → the summary of an attested epoch.
pub const LISTED_EPOCHS: Table = Table(55);
/// Class ‖ counter → slash.
pub const LISTED_SLASHES: Table = Table(56);
/// Class ‖ counter → event.
pub const LISTED_EVENTS: Table = Table(57);
/// A round's key in `ROUNDS` → how it ended.
pub const OUTCOMES: Table = Table(58);
/// Receipt hash ‖ position → the id of a round that ended with it.
pub const RECEIPT_ROUNDS: Table = Table(59);
/// A reward receipt's hash → its epoch.
pub const REWARD_RECEIPTS: Table = Table(60);
/// Project ‖ epoch → how many rounds it has.
pub const EPOCH_COUNTS: Table = Table(61);
/// Minute → the rounds issued in it, and their units.
pub const ACTIVITY: Table = Table(62);
/// Evidence hash → its counter and its slash.
pub const SLASHES: Table = Table(63);
/// Evidence hash → the evidence behind a slash.
pub const SLASH_EVIDENCE: Table = Table(64);
