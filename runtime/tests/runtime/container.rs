//! Sound and hostile `.hbc` files.

use std::io::Write;

use flate2::{Compression, write::DeflateEncoder};
use quorate_runtime::{MAX_HBC_BYTES, Module, ModuleError, limits::MAX_WASM_BYTES};
use rawzip::{CompressionMethod, ZipArchiveWriter};

use crate::guests::manifest;

/// Only `DEFLATE` really compresses: any other method is a label on the plain bytes.
fn zip(method: CompressionMethod, entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, content) in entries {
        let (mut entry, config) = archive.new_file(*name).compression_method(method).start().unwrap();
        let sink: Box<dyn Write> = match method {
            CompressionMethod::DEFLATE => Box::new(DeflateEncoder::new(&mut entry, Compression::fast())),
            _ => Box::new(&mut entry),
        };
        let mut writer = config.wrap(sink);
        writer.write_all(content).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

fn packed(method: CompressionMethod, wasm: &[u8]) -> Vec<u8> {
    zip(method, &[("module.wasm", wasm), ("manifest.json", manifest().to_string().as_bytes())])
}

#[test]
fn the_archives_form_does_not_change_the_module() {
    let module = Module::from_parts(manifest().to_string().as_bytes(), b"wasm".to_vec()).unwrap();
    for file in
        [module.to_hbc(), packed(CompressionMethod::STORE, b"wasm"), packed(CompressionMethod::DEFLATE, b"wasm")]
    {
        assert_eq!(Module::from_hbc(&file), Ok(module.clone()));
    }
}

#[test]
fn an_archive_has_exactly_its_two_entries() {
    let manifest = manifest().to_string();
    let (manifest, wasm) = (("manifest.json", manifest.as_bytes()), ("module.wasm", b"wasm".as_slice()));
    for (entries, error) in [
        (vec![manifest, wasm, ("module.wasm", b"other")], ModuleError::RepeatedEntry("module.wasm")),
        (vec![manifest, manifest, wasm], ModuleError::RepeatedEntry("manifest.json")),
        (vec![manifest, wasm, ("module.js", b"")], ModuleError::ExtraEntry("module.js".into())),
        (vec![manifest, ("x/module.wasm", b"")], ModuleError::ExtraEntry("x/module.wasm".into())),
        (vec![manifest], ModuleError::MissingEntry("module.wasm")),
        (vec![wasm], ModuleError::MissingEntry("manifest.json")),
    ] {
        assert_eq!(Module::from_hbc(&zip(CompressionMethod::STORE, &entries)), Err(error));
    }
}

#[test]
fn a_bomb_stops_at_the_limit_whatever_its_headers_say() {
    let zeros = vec![0; MAX_WASM_BYTES + 1];
    assert!(Module::from_hbc(&packed(CompressionMethod::DEFLATE, &zeros[1..])).is_ok());
    let mut bomb = packed(CompressionMethod::DEFLATE, &zeros);
    assert_eq!(Module::from_hbc(&bomb), Err(ModuleError::TooLarge { part: "module.wasm", limit: MAX_WASM_BYTES }));

    let size = (zeros.len() as u32).to_le_bytes();
    let stated: Vec<_> = (0..bomb.len()).filter(|&at| bomb[at..].starts_with(&size)).collect();
    assert!(!stated.is_empty());
    stated.into_iter().for_each(|at| bomb[at..at + 4].copy_from_slice(&4_u32.to_le_bytes()));
    assert!(Module::from_hbc(&bomb).is_err());

    let padded = manifest().to_string() + &" ".repeat(64 << 10);
    let file = zip(CompressionMethod::DEFLATE, &[("manifest.json", padded.as_bytes()), ("module.wasm", b"")]);
    assert_eq!(Module::from_hbc(&file), Err(ModuleError::TooLarge { part: "manifest.json", limit: 64 << 10 }));
    assert!(matches!(Module::from_hbc(&vec![0; MAX_HBC_BYTES + 1]), Err(ModuleError::TooLarge { .. })));
}

#[test]
fn a_cut_corrupt_or_oddly_compressed_archive_is_refused() {
    let file = packed(CompressionMethod::STORE, b"payload");
    for len in 0..file.len() {
        assert!(Module::from_hbc(&file[..len]).is_err(), "cut at {len}");
    }
    let mut corrupt = file.clone();
    corrupt[file.windows(7).position(|window| window == b"payload").unwrap()] ^= 1;
    for file in [corrupt, packed(CompressionMethod::from(93), b"payload")] {
        assert!(matches!(Module::from_hbc(&file), Err(ModuleError::Archive(_))));
    }
}
