//! A module's file. The same bytes are also read as a bare manifest, which the archive's checksum would shield.
#![no_main]

use alloy_primitives::keccak256;
use libfuzzer_sys::fuzz_target;
use quorate_fuzz::{SAMPLE, seed};
use quorate_rules::necter::canon;
use quorate_runtime::Module;

fuzz_target!(
    init: seed("hbc", [SAMPLE.round.module.0.to_vec(), SAMPLE.module.manifest().to_string().into()]),
    |data: &[u8]| {
        for module in [Module::from_hbc(data), Module::from_parts(data, b"\0asm".into())].into_iter().flatten() {
            let manifest = canon::encode(module.manifest()).unwrap();
            assert_eq!(module.address(), keccak256([&manifest, module.wasm()].concat()));
            assert!(module.functions().is_sorted_by(|first, second| first < second));
            assert_eq!(Module::from_hbc(&module.to_hbc()).as_ref(), Ok(&module), "what is stored can be read back");
        }
    }
);
