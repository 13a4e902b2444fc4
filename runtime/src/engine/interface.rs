//! What a module must export, and what it may import.

use wasmparser::{
    ValType::{self, I32, I64},
    types::{EntityType, Types},
};

pub const MEMORY: &str = "memory";
pub const ALLOC: &str = "__alloc";
pub const ENTRY: &str = "__hive_entry";

/// Exports that only the rewrite may add.
const RESERVED_PREFIX: &str = "__ndsr_";
pub const STACK: &str = "__ndsr_stack";
pub const START: &str = "__ndsr_start";

/// Module, name, the number of `i32` parameters, and the results.
type Import = (&'static str, &'static str, usize, &'static [ValType]);

const STATELESS: [Import; 5] = [
    ("hive", "emit", 4, &[]),
    ("crypto", "hash", 2, &[I64]),
    ("console", "log", 2, &[]),
    ("hive", "abort", 2, &[]),
    ("env", "abort", 4, &[]),
];
const STATEFUL: [Import; 4] = [
    ("storage", "get", 2, &[I64]),
    ("storage", "set", 4, &[]),
    ("storage", "del", 2, &[]),
    ("hive", "call", 6, &[I64]),
];

pub fn check(types: &Types) -> Result<(), String> {
    let is_function = |entity, parameters, results: &[ValType]| match entity {
        EntityType::Func(id) => {
            let function = types[id].unwrap_func();
            function.params() == vec![I32; parameters] && function.results() == results
        }
        _ => false,
    };
    for (module, name, entity) in imports(types) {
        match STATELESS.iter().chain(&STATEFUL).find(|known| (known.0, known.1) == (module, name)) {
            Some(&(_, _, parameters, results)) if is_function(entity, parameters, results) => {}
            Some(_) => return Err(format!("the import {module}.{name} has the wrong type")),
            None => return Err(format!("the import {module}.{name} is not allowed")),
        }
    }
    let exports = || types.as_ref().core_exports().into_iter().flatten();
    if let Some((name, _)) = exports().find(|(name, _)| name.starts_with(RESERVED_PREFIX)) {
        return Err(format!("the export name {name} is reserved"));
    }
    let require = |name, fits: &dyn Fn(EntityType) -> bool| {
        let found = exports().any(|export| export.0 == name && fits(export.1));
        found.then_some(()).ok_or_else(|| format!("the export {name} is missing or has the wrong type"))
    };
    // Validation has already refused shared and 64-bit memories.
    require(MEMORY, &|entity| matches!(entity, EntityType::Memory(_)))?;
    require(ALLOC, &|entity| is_function(entity, 1, &[I32]))?;
    require(ENTRY, &|entity| is_function(entity, 3, &[I64]))
}

/// An import that makes the module stateful, whether it is called or not.
pub fn stateful_import(types: &Types) -> Option<String> {
    let stateful =
        imports(types).find(|import| STATEFUL.iter().any(|known| (known.0, known.1) == (import.0, import.1)));
    stateful.map(|(module, name, _)| format!("{module}.{name}"))
}

fn imports(types: &Types) -> impl Iterator<Item = (&str, &str, EntityType)> {
    types.as_ref().core_imports().into_iter().flatten()
}
