//! Reads an Interfold deployment.

pub mod decode;
