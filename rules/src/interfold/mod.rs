//! Interfold's sortition.
