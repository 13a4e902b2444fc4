//! What one peer may make us spend. We hold ourselves to less, so that no honest peer ever cuts us off.

use std::time::Duration;

use quorate_limits::Rate;

/// Two members that dial each other have two, and a restart may leave as many dead ones behind.
pub const LINKS_PER_PEER: u32 = 4;
/// Each may hold 256 KiB unread.
pub const STREAMS_PER_LINK: usize = 128;
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// An attestation has under 260.
pub const MESSAGE_BYTES: usize = 512;
/// Of each peer, waiting for the node.
pub const WAITING_MESSAGES: usize = 2048;

/// The duties resend at most 2,560 a second.
pub const PUBLISHED: Rate = Rate { per_second: 3000, burst: 8192 };
/// Shared equally among the authors. Each also sends to all its peers itself.
pub const FORWARDED: Rate = Rate { per_second: 1000, burst: 4096 };
/// Above those two together, with room for what piles up while we stall.
pub const RECEIVED: Rate = Rate { per_second: 5000, burst: 20_000 };
const _: () = assert!(PUBLISHED.per_second + FORWARDED.per_second < RECEIVED.per_second);
const _: () = assert!(PUBLISHED.burst + FORWARDED.burst < RECEIVED.burst);
/// In messages, for a change of subscription or a message that no honest peer passes on.
pub const PENALTY: u32 = 250;
/// How long a peer that has gone past [`RECEIVED`] may not connect.
pub const CUT_OFF: Duration = Duration::from_secs(30);

pub const REQUEST_BYTES: usize = 1024;
/// Twice the largest snapshot's entries.
pub const RESPONSE_BYTES: usize = 64 << 20;
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
pub const REQUESTS_TO_PEER: usize = 16;
/// From its arrival until the response is sent.
pub const REQUESTS_FROM_PEER: usize = 24;
