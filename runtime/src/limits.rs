//! The limits of `hive-wasm-v1`. Every node must apply the same ones, or receipts differ.

pub use quorate_rules::necter::task::{MAX_GAS_LIMIT, MAX_INPUT_BYTES};

pub const MAX_HBC_BYTES: usize = 16 << 20;
pub const MAX_MANIFEST_BYTES: usize = 64 << 10;
pub const MAX_WASM_BYTES: usize = 12 << 20;

pub const MAX_MEMORY_BYTES: usize = 64 << 20;
pub const MAX_TABLES: usize = 4;
pub const MAX_TABLE_ELEMENTS: usize = 100_000;
/// The logical stack, in the units of [`crate::engine::frame_costs`].
pub const STACK_UNITS: u32 = 65_536;

pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
pub const MAX_EVENTS: usize = 64;
pub const MAX_EVENT_NAME_BYTES: usize = 64;
pub const MAX_EVENT_DATA_BYTES: usize = 16 << 10;
pub const MAX_LOG_BYTES: usize = 4 << 10;

pub(crate) fn is_event_name(name: &str) -> bool {
    (1..=MAX_EVENT_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte))
}
