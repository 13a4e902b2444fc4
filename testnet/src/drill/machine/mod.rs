//! Disks and networks of a drill's own. Each needs a [`Sandbox`], so none can touch the machine's.

mod router;
mod sandbox;
mod volume;
mod wan;

pub use router::Weather;
pub use sandbox::{Sandbox, Unshare};
pub use volume::Volume;
pub use wan::Wan;
