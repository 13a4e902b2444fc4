//! Finds the programs that a testnet runs.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

pub struct Programs {
    pub testnet: PathBuf,
    pub quorate: PathBuf,
    pub anvil: PathBuf,
}

impl Programs {
    /// Fetches anvil if it is missing.
    pub fn find(testnet: PathBuf) -> Result<Self> {
        let beside = testnet.with_file_name("quorate");
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = [beside].into_iter().chain(std::env::split_paths(&path).map(|dir| dir.join("quorate")));
        let quorate =
            places.find(|place| place.is_file()).context("`quorate` is neither beside this program nor on PATH")?;
        let script = Command::new("bash")
            .args(["-c", include_str!("../../../scripts/anvil.sh")])
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(script.status.success(), "anvil is not on PATH and could not be fetched");
        Ok(Self {
            testnet,
            quorate: std::path::absolute(quorate)?,
            anvil: std::path::absolute(String::from_utf8(script.stdout)?.trim())?,
        })
    }
}
