//! One call in a fresh instance.
//!
//! Only an error known to be the guest's own becomes a failed receipt. Any other may be this host's, and gives none.

use quorate_rules::necter::receipt::Effects;
use wasmtime::{AsContextMut, Error, Instance, InstancePre, Memory, Result, Store, StoreContext, Trap, TypedFunc};

use super::{
    Fault,
    host::Host,
    interface::{ALLOC, ENTRY, MEMORY, STACK, START},
};
use crate::{
    Outcome, Report,
    limits::{MAX_OUTPUT_BYTES, MAX_TABLES},
};

/// An end that the guest brought on itself.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    outcome: Outcome,
    reason: String,
}

impl Failure {
    pub fn new(outcome: Outcome, reason: impl ToString) -> Self {
        Self { outcome, reason: reason.to_string() }
    }

    pub fn check(reason: impl ToString) -> Self {
        Self::new(Outcome::HostCheck, reason)
    }
}

/// An instance's memory and allocator.
#[derive(Clone)]
pub struct Guest {
    memory: Memory,
    alloc: TypedFunc<u32, u32>,
}

impl Guest {
    pub fn read<'a>(
        &self,
        store: impl Into<StoreContext<'a, Host>>,
        what: &str,
        at: u32,
        len: u32,
        limit: usize,
    ) -> Result<&'a [u8], Failure> {
        let bytes = self.memory.data(store).get(at as usize..).and_then(|rest| rest.get(..len as usize));
        match bytes {
            None => Err(Failure::check(format!("{what} lies outside memory"))),
            Some(bytes) if bytes.len() > limit => Err(Failure::check(format!("{what} is over {limit} bytes"))),
            Some(bytes) => Ok(bytes),
        }
    }

    /// Copies `bytes`, which are not empty, to where the guest's allocator says.
    pub fn write(&self, mut store: impl AsContextMut, bytes: &[u8]) -> Result<u32> {
        let at = self.alloc.call(&mut store, bytes.len().try_into()?)?;
        let outside = |_| Failure::check("__alloc returned a range outside memory");
        self.memory.write(store, at as usize, bytes).map_err(outside)?;
        Ok(at)
    }
}

pub fn run(linked: &InstancePre<Host>, func_id: u32, input: &[u8], gas_limit: u64) -> Result<Report, Fault> {
    let mut store = Store::new(linked.module().engine(), Host::default());
    store.limiter(|host| &mut host.limiter);
    store.set_fuel(gas_limit).map_err(Fault::host)?;
    let ended = instantiate(linked, &mut store).and_then(|instance| {
        enter(instance, &mut store, func_id, input).map_err(|error| blame_trap(error, instance, &mut store))
    });
    let gas_used = gas_limit.saturating_sub(store.get_fuel().map_err(Fault::host)?);
    match ended {
        Ok(output) => {
            let effects = Effects { success: true, gas_used, output, events: store.into_data().events };
            Ok(Report { effects, outcome: Outcome::Ok, error: None })
        }
        Err(error) => {
            let Failure { outcome, reason } = error.downcast().map_err(Fault::host)?;
            Ok(Report::failure(outcome, &reason, gas_used, gas_limit))
        }
    }
}

/// Runs no guest code, since the rewrite has moved the start function.
fn instantiate(linked: &InstancePre<Host>, store: &mut Store<Host>) -> Result<Instance> {
    if linked.module().resources_required().num_tables as usize > MAX_TABLES {
        return Err(Failure::new(Outcome::Instantiation, format!("the module has over {MAX_TABLES} tables")).into());
    }
    linked.instantiate(&mut *store).map_err(|error| {
        let by_guest = store.data().limiter.refused || error.is::<Trap>();
        if by_guest { Failure::new(Outcome::Instantiation, error.root_cause()).into() } else { error }
    })
}

fn enter(instance: Instance, store: &mut Store<Host>, func_id: u32, input: &[u8]) -> Result<String> {
    let memory = instance.get_memory(&mut *store, MEMORY).ok_or_else(|| Error::msg("the memory export is gone"))?;
    let guest = Guest { memory, alloc: instance.get_typed_func(&mut *store, ALLOC)? };
    store.data_mut().guest = Some(guest.clone());
    if let Some(start) = instance.get_func(&mut *store, START) {
        start.call(&mut *store, &[], &mut [])?;
    }
    let input_at = if input.is_empty() { 0 } else { guest.write(&mut *store, input)? };
    let entry = instance.get_typed_func::<(u32, u32, u32), i64>(&mut *store, ENTRY)?;
    let packed = entry.call(&mut *store, (func_id, input_at, input.len().try_into()?))?;
    if packed < 0 {
        return Err(Failure::new(Outcome::ErrorCode, format!("the function returned the error code {packed}")).into());
    }
    let output = guest.read(&*store, "the output", (packed >> 32) as u32, packed as u32, MAX_OUTPUT_BYTES)?;
    Ok(str::from_utf8(output).map_err(|_| Failure::check("the output is not UTF-8"))?.into())
}

/// Turns a trap that every node would see into a [`Failure`], and leaves any other error as it is.
fn blame_trap(error: Error, instance: Instance, store: &mut Store<Host>) -> Error {
    let stack = instance.get_global(&mut *store, STACK).and_then(|global| global.get(store).i32());
    match error.downcast_ref::<Trap>() {
        None | Some(Trap::StackOverflow) => error,
        Some(Trap::OutOfFuel) => Failure::new(Outcome::OutOfGas, "out of gas").into(),
        Some(_) if stack.is_some_and(i32::is_negative) => {
            Failure::new(Outcome::StackLimit, "stack limit exceeded").into()
        }
        Some(trap) => Failure::new(Outcome::Trap, trap).into(),
    }
}
