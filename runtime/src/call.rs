//! A request to run one function, and its result.

use quorate_rules::necter::receipt::{Effects, Receipt};

use crate::{
    ExecuteError, Module, Outcome, Report,
    error::printable,
    limits::{MAX_GAS_LIMIT, MAX_INPUT_BYTES},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    pub function: String,
    pub input: Vec<u8>,
    pub gas_limit: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Execution {
    pub receipt: Receipt,
    pub effects: Effects,
    pub outcome: Outcome,
    /// Why the call failed, for people. It is not hashed.
    pub error: Option<String>,
}

impl Call {
    /// The function's id in `module`, unless the call is to be refused.
    pub fn admit(&self, module: &Module) -> Result<u32, ExecuteError> {
        if !(1..=MAX_GAS_LIMIT).contains(&self.gas_limit) {
            return Err(ExecuteError::GasLimit(self.gas_limit));
        }
        if self.input.len() > MAX_INPUT_BYTES {
            return Err(ExecuteError::InputTooLarge(self.input.len()));
        }
        let index = module.functions().binary_search(&self.function);
        index.map(|index| index as u32).map_err(|_| ExecuteError::UnknownFunction(printable(&self.function)))
    }
}

impl Execution {
    pub fn new(module: &Module, call: &Call, report: Report) -> Self {
        let Report { effects, outcome, error } = report;
        let receipt = Receipt::new(module.address(), &call.function, &call.input, &effects);
        Self { receipt, effects, outcome, error: error.as_deref().map(printable) }
    }
}
