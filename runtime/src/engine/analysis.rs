//! Validates a module as its author wrote it, and measures each function's frame.

use wasmparser::{
    FuncValidator, FunctionBody, Operator, OperatorsReader, Parser, ValType, ValidPayload, Validator,
    ValidatorResources, WasmFeatures, types::Types,
};

use super::interface;
use crate::limits::STACK_UNITS;

pub const FEATURES: WasmFeatures =
    WasmFeatures::WASM2.union(WasmFeatures::TAIL_CALL).union(WasmFeatures::EXTENDED_CONST);

/// What a frame costs before its parameters, locals and operands.
const FRAME_UNITS: u32 = 4;

pub struct Analysis {
    pub types: Types,
    /// The defined functions, in order.
    pub functions: Vec<Function>,
    pub start: Option<u32>,
}

/// Offsets count from the start of the module.
pub struct Function {
    index: u32,
    pub frame_cost: u32,
    pub body_at: usize,
    /// The first operator, after the locals.
    pub code_at: usize,
    /// The operators that leave the function without passing its last `end`.
    pub exits_at: Vec<usize>,
    pub last_end_at: usize,
}

impl Analysis {
    /// `Err` says why the module is invalid.
    pub fn of(wasm: &[u8]) -> Result<Self, String> {
        let analysis = Self::validate(wasm).map_err(|error| error.to_string())?;
        interface::check(&analysis.types)?;
        Ok(analysis)
    }

    fn validate(wasm: &[u8]) -> wasmparser::Result<Self> {
        let mut validator = Validator::new_with_features(FEATURES);
        let (mut functions, mut start) = (Vec::new(), None);
        for payload in parser().parse_all(wasm) {
            let payload = payload?;
            if let wasmparser::Payload::StartSection { func, .. } = payload {
                start = Some(func);
            }
            match validator.payload(&payload)? {
                ValidPayload::Func(function, body) => {
                    functions.push(Function::measure(function.into_validator(Default::default()), &body)?);
                }
                ValidPayload::End(types) => return Ok(Self { types, functions, start }),
                _ => {}
            }
        }
        Ok(Self { types: validator.end(wasm.len())?, functions, start })
    }

    pub fn results(&self, function: &Function) -> &[ValType] {
        self.types[self.types.as_ref().core_function_at(function.index)].unwrap_func().results()
    }
}

pub fn parser() -> Parser {
    let mut parser = Parser::new(0);
    parser.set_features(FEATURES);
    parser
}

impl Function {
    fn measure(mut validator: FuncValidator<ValidatorResources>, body: &FunctionBody) -> wasmparser::Result<Self> {
        let mut reader = body.get_binary_reader();
        validator.read_locals(&mut reader)?;
        let code_at = reader.original_position();
        let (mut height, mut exits_at, mut last_end_at) = (0, Vec::new(), code_at);
        let mut operators = OperatorsReader::new(reader);
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            validator.op(offset, &operator)?;
            height = validator.operand_stack_height().max(height);
            match operator {
                Operator::Return | Operator::ReturnCall { .. } | Operator::ReturnCallIndirect { .. } => {
                    exits_at.push(offset);
                }
                Operator::End => last_end_at = offset,
                _ => {}
            }
        }
        operators.finish()?;
        let frame_cost = FRAME_UNITS.saturating_add(validator.len_locals()).saturating_add(height).min(STACK_UNITS + 1);
        Ok(Self { index: validator.index(), frame_cost, body_at: body.range().start, code_at, exits_at, last_end_at })
    }
}
