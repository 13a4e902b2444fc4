//! Files that people type or keep, with errors that name the file.

use std::{
    fs,
    io::{BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Serialize, de::DeserializeOwned};

use crate::spelling::with_suggestion;

/// Far above a network file of the largest validator set.
const MAX_FILE_BYTES: usize = 8 << 20;

/// `what` names the file's role, as in "the network file".
pub fn read_text(what: &str, path: &Path) -> Result<String> {
    read_text_up_to(what, path, MAX_FILE_BYTES)
}

pub fn read_text_up_to(what: &str, path: &Path, max_bytes: usize) -> Result<String> {
    let read = || -> Result<String> {
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= max_bytes, "it is over {} MiB", max_bytes >> 20);
        // UTF-16 with no byte order mark passes for UTF-8, but for its zeros.
        let mut text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).context(
            "it is not UTF-8 text; PowerShell's `>` and Notepad's \"Unicode\" write UTF-16\n\
             fix: save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`",
        )?;
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        Ok(text)
    };
    read().with_context(|| format!("cannot read {what} {}", path.display()))
}

/// The path `-` is standard input.
pub fn open_or_stdin(what: &str, path: &Path) -> Result<BufReader<Box<dyn Read>>> {
    let open = || fs::File::open(path).with_context(|| format!("cannot read {what} {}", path.display()));
    Ok(BufReader::new(if path == "-" { Box::new(std::io::stdin()) } else { Box::new(open()?) }))
}

pub fn read_json<T: DeserializeOwned>(what: &str, path: &Path) -> Result<T> {
    read_json_up_to(what, path, MAX_FILE_BYTES)
}

pub fn read_json_up_to<T: DeserializeOwned>(what: &str, path: &Path, max_bytes: usize) -> Result<T> {
    let text = read_text_up_to(what, path, max_bytes)?;
    serde_json::from_str(&text).map_err(|error| {
        let small_file = Some(text.as_str()).filter(|text| text.len() <= MAX_FILE_BYTES);
        anyhow!("{what} {} is not valid: {}", path.display(), with_suggestion(&error.to_string(), small_file))
    })
}

/// Writes a file that only its owner can read. It appears whole or not at all, and is on disk on return.
pub fn write(path: &Path, contents: &str) -> Result<()> {
    let write = || -> Result<()> {
        let path = std::path::absolute(path)?;
        let dir = path.parent().context("it has no folder")?;
        fs::create_dir_all(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(contents.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(fs::File::open(dir)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, &(serde_json::to_string_pretty(value)? + "\n"))
}
