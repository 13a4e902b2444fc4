//! EIP-2335 keystores.
