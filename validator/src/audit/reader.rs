//! Reads JSON values one after another, each within a size limit, so that a long file takes little memory.

use std::io::BufRead;

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;

/// Room for the largest snapshot, submission and module together.
pub const MAX_PART_BYTES: u64 = 128 << 20;

pub struct Parts<R> {
    input: R,
    limit: u64,
}

impl<R: BufRead> Parts<R> {
    pub fn new(input: R) -> Self {
        Self::with_limit(input, MAX_PART_BYTES)
    }

    /// `limit` is a whole number of MiB.
    pub fn with_limit(input: R, limit: u64) -> Self {
        Self { input, limit }
    }

    /// `None` at the end of the input.
    #[allow(clippy::should_implement_trait, reason = "each value may be of another type")]
    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if !self.skip_space()? {
            return Ok(None);
        }
        let mut part = std::io::Read::take(&mut self.input, self.limit);
        match serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_reader(&mut part)) {
            Ok(value) => Ok(Some(value)),
            Err(_) if part.limit() == 0 => bail!("it has a part of over {} MiB", self.limit >> 20),
            Err(error) if error.inner().is_eof() => bail!("it is cut short, in `{:.100}`", error.path().to_string()),
            Err(error) => Err(anyhow!("`{:.100}`: {:.300}", error.path().to_string(), error.inner().to_string())),
        }
    }

    pub fn end(&mut self) -> Result<()> {
        ensure!(!self.skip_space()?, "there is more after its end");
        Ok(())
    }

    /// Also skips a byte order mark. Says whether anything is left.
    fn skip_space(&mut self) -> Result<bool> {
        loop {
            let buffer = self.input.fill_buf()?;
            let rest = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(buffer).trim_ascii_start();
            match buffer.len() - rest.len() {
                0 => return Ok(!rest.is_empty()),
                skipped => self.input.consume(skipped),
            }
        }
    }
}
