//! Ways to bound what others can make a node spend. `docs/limits.md` lists the bounds.

mod allowance;
pub mod descriptors;
mod room;
mod turns;

pub use allowance::{Allowance, Rate};
use bytes::Bytes;
pub use room::{Evicted, Place, Room};
pub use turns::Turns;

/// The same bytes, which keep `permit` until they have been sent or given up.
pub fn holding(bytes: impl Into<Bytes>, permit: impl Send + 'static) -> Bytes {
    struct Held<P> {
        bytes: Bytes,
        _permit: P,
    }
    impl<P> AsRef<[u8]> for Held<P> {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    Bytes::from_owner(Held { bytes: bytes.into(), _permit: permit })
}
