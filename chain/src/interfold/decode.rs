//! Maps Interfold's logs to events.
