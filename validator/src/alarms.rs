//! Alarms stay, and keep the node not ready, until the operator clears them.
//!
//! Each is a file, so that the command line can list and clear them whether or not the node runs.

use std::{fs, io::ErrorKind, path::PathBuf};

use anyhow::{Context, Result};
use quorate_proto::Version;
use serde::{Deserialize, Serialize};

use crate::{config::DataDir, files, process::unix_time};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Alarm {
    pub v: Version<1>,
    pub id: String,
    /// Wall time.
    pub raised_at: u64,
    pub message: String,
}

pub struct Alarms(PathBuf);

impl Alarms {
    pub fn new(data_dir: &DataDir) -> Self {
        Self(data_dir.alarms())
    }

    pub fn raise(&self, id: String, message: String) -> Result<()> {
        tracing::error!(%id, "alarm: {message}");
        files::write_json(&self.path(&id), &Alarm { v: Version, id: id.clone(), raised_at: unix_time(), message })
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Alarm>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.0.display()))?,
        };
        let mut alarms: Vec<Alarm> = Vec::new();
        for entry in entries {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                alarms.push(files::read_json("the alarm", &path)?);
            }
        }
        alarms.sort_by(|a, b| (a.raised_at, &a.id).cmp(&(b.raised_at, &b.id)));
        Ok(alarms)
    }

    pub fn clear(&self, alarm: &Alarm) -> Result<()> {
        fs::remove_file(self.path(&alarm.id)).with_context(|| format!("cannot clear the alarm {}", alarm.id))
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}
