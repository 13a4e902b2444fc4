//! The limits of the API's server and of the Hub's client, on real sockets.

mod api;
mod hub;
