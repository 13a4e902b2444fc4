//! The limits of the duties' queues, and their order of work, stepped by hand.

mod closes;
mod rounds;
mod snapshots;
mod validator;
