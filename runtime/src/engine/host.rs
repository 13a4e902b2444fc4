//! The five host functions of a stateless module. Each charges first, and only then looks at its arguments.

use alloy_primitives::keccak256;
use quorate_rules::necter::{canon, receipt::Event};
use wasmtime::{Caller, InstancePre, Linker, Result, Trap};

use super::{
    guest::{Failure, Guest},
    limiter::Limiter,
};
use crate::{
    Outcome,
    limits::{MAX_EVENT_DATA_BYTES, MAX_EVENT_NAME_BYTES, MAX_EVENTS, MAX_LOG_BYTES, MAX_MEMORY_BYTES, is_event_name},
};

const EMIT_GAS: u64 = 500;
const EMIT_GAS_PER_BYTE: u64 = 2;
const HASH_GAS: u64 = 200;
const LOG_GAS: u64 = 100;
const KEPT_ABORT_BYTES: u32 = 1024;

/// The state of one call.
#[derive(Default)]
pub struct Host {
    pub limiter: Limiter,
    pub events: Vec<Event>,
    /// Set after instantiation, before any guest code runs.
    pub guest: Option<Guest>,
}

pub fn link(module: &wasmtime::Module) -> Result<InstancePre<Host>> {
    let mut linker = Linker::new(module.engine());
    linker.func_wrap("hive", "emit", emit)?;
    linker.func_wrap("crypto", "hash", hash)?;
    linker.func_wrap("console", "log", log)?;
    linker.func_wrap("hive", "abort", abort)?;
    linker.func_wrap("env", "abort", abort_at)?;
    linker.instantiate_pre(module)
}

/// Gives the guest's memory in return, so that no function can work before it is paid.
fn charge(caller: &mut Caller<Host>, gas: u64) -> Result<Guest> {
    let remaining = caller.get_fuel()?.checked_sub(gas).ok_or(Trap::OutOfFuel)?;
    caller.set_fuel(remaining)?;
    caller.data().guest.clone().ok_or_else(|| wasmtime::Error::msg("a host function ran before instantiation ended"))
}

fn emit(mut caller: Caller<Host>, name_at: u32, name_len: u32, data_at: u32, data_len: u32) -> Result<()> {
    let guest = charge(&mut caller, EMIT_GAS + EMIT_GAS_PER_BYTE * (u64::from(name_len) + u64::from(data_len)))?;
    if caller.data().events.len() >= MAX_EVENTS {
        return Err(Failure::check(format!("a call may emit only {MAX_EVENTS} events")).into());
    }
    let name = guest.read(&caller, "an event's name", name_at, name_len, MAX_EVENT_NAME_BYTES)?;
    let name = str::from_utf8(name).ok().filter(|name| is_event_name(name));
    let name = name.ok_or_else(|| Failure::check("an event's name must be 1 to 64 of A-Z, a-z, 0-9 and _.:-"))?.into();
    let data = guest.read(&caller, "an event's data", data_at, data_len, MAX_EVENT_DATA_BYTES)?;
    let data = canon::parse(data).map_err(|cause| Failure::check(format!("an event's data is refused: {cause}")))?;
    caller.data_mut().events.push(Event { data, name });
    Ok(())
}

fn hash(mut caller: Caller<Host>, at: u32, len: u32) -> Result<u64> {
    let guest = charge(&mut caller, HASH_GAS + u64::from(len))?;
    let digest = keccak256(guest.read(&caller, "the data to hash", at, len, MAX_MEMORY_BYTES)?).to_string();
    let digest_at = guest.write(&mut caller, digest.as_bytes())?;
    Ok(u64::from(digest_at) << 32 | digest.len() as u64)
}

/// The message is dropped: only its gas is part of the result.
fn log(mut caller: Caller<Host>, at: u32, len: u32) -> Result<()> {
    let guest = charge(&mut caller, LOG_GAS + u64::from(len))?;
    guest.read(&caller, "a log message", at, len, MAX_LOG_BYTES)?;
    Ok(())
}

fn abort(mut caller: Caller<Host>, at: u32, len: u32) -> Result<()> {
    let guest = charge(&mut caller, 0)?;
    let message = guest.read(&caller, "the message", at, len.min(KEPT_ABORT_BYTES), MAX_MEMORY_BYTES);
    let message = String::from_utf8_lossy(message.unwrap_or(b"(a message outside memory)"));
    Err(Failure::new(Outcome::Abort, format!("aborted: {message}")).into())
}

/// AssemblyScript's form, whose strings are UTF-16 with their byte length in the four bytes before them.
fn abort_at(mut caller: Caller<Host>, message_at: u32, _file_at: u32, line: u32, column: u32) -> Result<()> {
    let guest = charge(&mut caller, 0)?;
    let read = |at, len| guest.read(&caller, "the message", at, len, MAX_MEMORY_BYTES).ok();
    let message = || {
        let len = u32::from_le_bytes(*read(message_at.checked_sub(4)?, 4)?.first_chunk()?);
        let (units, _) = read(message_at, len.min(KEPT_ABORT_BYTES))?.as_chunks();
        Some(String::from_utf16_lossy(&units.iter().copied().map(u16::from_le_bytes).collect::<Vec<_>>()))
    };
    Err(Failure::new(Outcome::Abort, format!("aborted at {line}:{column}: {}", message().unwrap_or_default())).into())
}
