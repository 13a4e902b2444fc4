//! Founding a network with the commands alone, on an anvil that knows nothing of them.

mod commands;
mod feeding;
mod guide;
mod stage;
mod story;
