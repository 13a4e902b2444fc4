//! The `.hbc` file: a ZIP archive of exactly a manifest and a wasm binary.

use std::io::{Read, Write};

use flate2::{Compression, bufread::DeflateDecoder, write::DeflateEncoder};
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter, ZipSliceEntry};

use crate::{
    ModuleError,
    error::printable,
    limits::{MAX_HBC_BYTES, MAX_MANIFEST_BYTES, MAX_WASM_BYTES},
};

#[derive(Clone, Copy)]
pub(crate) struct Part {
    name: &'static str,
    limit: usize,
}

const FILE: Part = Part { name: "the .hbc file", limit: MAX_HBC_BYTES };
pub(crate) const MANIFEST: Part = Part { name: "manifest.json", limit: MAX_MANIFEST_BYTES };
pub(crate) const WASM: Part = Part { name: "module.wasm", limit: MAX_WASM_BYTES };

impl Part {
    pub(crate) fn check_size(self, bytes: &[u8]) -> Result<(), ModuleError> {
        if bytes.len() > self.limit {
            Err(ModuleError::TooLarge { part: self.name, limit: self.limit })
        } else {
            Ok(())
        }
    }

    /// Counts bytes as they come, since the sizes in the headers are a stranger's word.
    fn inflate(self, entry: &ZipSliceEntry, method: CompressionMethod) -> Result<Vec<u8>, ModuleError> {
        let content: Box<dyn Read> = match method {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            other => return Err(damaged(format!("{} is neither stored nor deflated, but {other}", self.name))),
        };
        let mut bytes = Vec::new();
        entry.verifying_reader(content).take(self.limit as u64 + 1).read_to_end(&mut bytes).map_err(damaged)?;
        self.check_size(&bytes)?;
        Ok(bytes)
    }
}

fn damaged(cause: impl ToString) -> ModuleError {
    ModuleError::Archive(cause.to_string())
}

/// The manifest's bytes and the wasm's.
pub(crate) fn unpack(file: &[u8]) -> Result<(Vec<u8>, Vec<u8>), ModuleError> {
    FILE.check_size(file)?;
    let archive = ZipArchive::from_slice(file).map_err(damaged)?;
    let mut parts = [(MANIFEST, None), (WASM, None)];
    for header in archive.entries() {
        let header = header.map_err(damaged)?;
        let name = header.file_path().as_bytes();
        let Some((part, content)) = parts.iter_mut().find(|(part, _)| part.name.as_bytes() == name) else {
            return Err(ModuleError::ExtraEntry(printable(&String::from_utf8_lossy(name))));
        };
        if content.is_some() {
            return Err(ModuleError::RepeatedEntry(part.name));
        }
        let entry = archive.get_entry(header.wayfinder()).map_err(damaged)?;
        *content = Some(part.inflate(&entry, header.compression_method())?);
    }
    let [manifest, wasm] = parts.map(|(part, content)| content.ok_or(ModuleError::MissingEntry(part.name)));
    Ok((manifest?, wasm?))
}

pub(crate) fn pack(manifest: &[u8], wasm: &[u8]) -> Vec<u8> {
    let write = || -> Result<Vec<u8>, rawzip::Error> {
        let mut archive = ZipArchiveWriter::new(Vec::new());
        for (part, content) in [(MANIFEST, manifest), (WASM, wasm)] {
            let (mut entry, config) =
                archive.new_file(part.name).compression_method(CompressionMethod::DEFLATE).start()?;
            let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
            writer.write_all(content)?;
            let (encoder, descriptor) = writer.finish()?;
            encoder.finish()?;
            entry.finish(descriptor)?;
        }
        archive.finish()
    };
    write().expect("writing to memory cannot fail")
}
