//! The Quorate validator: it performs the actions that `quorate_rules::duties` decides on.

pub mod alarms;
pub mod api;
pub mod archive;
pub mod audit;
pub mod cli;
pub mod config;
pub mod events;
pub mod evidence;
pub mod explain;
pub mod files;
pub mod founding;
pub mod hub;
pub mod ids;
pub mod keys;
pub mod logs;
pub mod manual;
mod metrics;
pub mod necter_check;
pub mod node;
pub mod process;
pub mod records;
pub mod seals;
mod secureweave;
pub mod sets;
mod spelling;
