//! Members on real sockets.

mod field;
mod gossip;
mod members;
mod raw;
mod requests;
