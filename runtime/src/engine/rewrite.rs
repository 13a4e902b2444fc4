//! Makes every function count its frame against a logical stack, so that recursion ends at one depth on every CPU.
//!
//! The added operators burn gas like any other, so their exact sequence is part of the protocol.

use std::collections::HashMap;

use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, Encode, ExportKind, GlobalType, InstructionSink, RawSection, SectionId, ValType,
};
use wasmparser::{BinaryReader, Payload};

use super::{
    analysis::{Analysis, Function, parser},
    interface::{STACK, START},
};
use crate::limits::STACK_UNITS;

const FUNCTION_TYPE_TAG: u8 = 0x60;

/// `wasm` has passed analysis, so it has type, export and code sections. It may have no global section.
pub fn limit_stack(wasm: &[u8], analysis: &Analysis) -> wasmparser::Result<Vec<u8>> {
    let stack = analysis.types.as_ref().global_count();
    let (block_types, new_types) = block_types(analysis);
    let mut new_global = Some(stack_global());
    let mut module = wasm_encoder::Module::new();
    for payload in parser().parse_all(wasm) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else { continue };
        let data = &wasm[range];
        match payload {
            Payload::TypeSection(_) => extend(&mut module, SectionId::Type, data, &new_types)?,
            Payload::GlobalSection(_) => extend(&mut module, SectionId::Global, data, new_global.take().as_slice())?,
            Payload::ExportSection(_) => {
                if let Some(global) = new_global.take() {
                    extend(&mut module, SectionId::Global, &[0], &[global])?;
                }
                let mut exports = vec![export(STACK, ExportKind::Global, stack)];
                exports.extend(analysis.start.map(|function| export(START, ExportKind::Func, function)));
                extend(&mut module, SectionId::Export, data, &exports)?;
            }
            Payload::StartSection { .. } => {}
            Payload::CodeSectionStart { .. } => {
                let mut code = CodeSection::new();
                for (function, block_type) in analysis.functions.iter().zip(&block_types) {
                    code.raw(&counted_body(wasm, function, *block_type, stack));
                }
                module.section(&code);
            }
            _ => {
                module.section(&RawSection { id, data });
            }
        }
    }
    Ok(module.finish())
}

/// Writes a section whose `data` is a count and that many entries, with `added` after them.
fn extend(module: &mut wasm_encoder::Module, id: SectionId, data: &[u8], added: &[Vec<u8>]) -> wasmparser::Result<()> {
    let mut reader = BinaryReader::new(data, 0);
    let mut extended = Vec::new();
    (reader.read_var_u32()? as usize + added.len()).encode(&mut extended);
    extended.extend(&data[reader.current_position()..]);
    extended.extend(added.concat());
    module.section(&RawSection { id: id.into(), data: &extended });
    Ok(())
}

fn stack_global() -> Vec<u8> {
    let mut entry = Vec::new();
    GlobalType { val_type: ValType::I32, mutable: true, shared: false }.encode(&mut entry);
    ConstExpr::i32_const(STACK_UNITS.cast_signed()).encode(&mut entry);
    entry
}

fn export(name: &str, kind: ExportKind, index: u32) -> Vec<u8> {
    let mut entry = Vec::new();
    name.encode(&mut entry);
    kind.encode(&mut entry);
    index.encode(&mut entry);
    entry
}

/// The type of each function's wrapping block, and the entries that those with several results need.
fn block_types(analysis: &Analysis) -> (Vec<BlockType>, Vec<Vec<u8>>) {
    let first_new = analysis.types.as_ref().core_type_count_in_module();
    let (mut indexes, mut entries) = (HashMap::new(), Vec::new());
    let block_type = |function| match analysis.results(function) {
        [] => BlockType::Empty,
        [result] => BlockType::Result(value_type(result)),
        results => BlockType::FunctionType(*indexes.entry(results).or_insert_with(|| {
            let mut entry = vec![FUNCTION_TYPE_TAG, 0];
            results.iter().map(value_type).collect::<Vec<_>>().encode(&mut entry);
            entries.push(entry);
            first_new + entries.len() as u32 - 1
        })),
    };
    (analysis.functions.iter().map(block_type).collect(), entries)
}

fn value_type(parsed: &wasmparser::ValType) -> ValType {
    match parsed {
        wasmparser::ValType::I32 => ValType::I32,
        wasmparser::ValType::I64 => ValType::I64,
        wasmparser::ValType::F32 => ValType::F32,
        wasmparser::ValType::F64 => ValType::F64,
        wasmparser::ValType::V128 => ValType::V128,
        wasmparser::ValType::Ref(reference) if reference.is_func_ref() => ValType::FUNCREF,
        // Validation allows no third kind of reference.
        wasmparser::ValType::Ref(_) => ValType::EXTERNREF,
    }
}

/// The block takes the place of the function's own label, so no branch depth changes.
fn counted_body(wasm: &[u8], function: &Function, block_type: BlockType, stack: u32) -> Vec<u8> {
    let cost = function.frame_cost.cast_signed();
    let refund = |body: &mut Vec<u8>| {
        InstructionSink::new(body).global_get(stack).i32_const(cost).i32_add().global_set(stack);
    };
    let mut body = wasm[function.body_at..function.code_at].to_vec();
    let mut entry = InstructionSink::new(&mut body);
    entry.global_get(stack).i32_const(cost).i32_sub().global_set(stack);
    entry.global_get(stack).i32_const(0).i32_lt_s().if_(BlockType::Empty).unreachable().end();
    entry.block(block_type);
    let mut copied_to = function.code_at;
    for &exit in &function.exits_at {
        body.extend(&wasm[copied_to..exit]);
        refund(&mut body);
        copied_to = exit;
    }
    // The function's last `end` now closes the block.
    body.extend(&wasm[copied_to..=function.last_end_at]);
    refund(&mut body);
    InstructionSink::new(&mut body).end();
    body
}
