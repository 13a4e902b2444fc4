//! The worker pool, on real processes.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use quorate_rules::necter::canon;
use quorate_runtime::{
    Call, ExecuteError, Execution, MAX_SLOW_CALLS, MAX_SLOW_CALLS_OF_MODULE, Module, Outcome, WorkerPool,
    engine::{self, Program},
    limits::{MAX_GAS_LIMIT, MAX_INPUT_BYTES},
};
use serde_json::json;
use tempfile::TempDir;
use tokio::{task::JoinSet, time::timeout};

use crate::BINARY;

pub const PATIENT: Duration = Duration::from_secs(120);

/// Its functions are told apart by id. `spin` fills 1 MiB for 5 gas a turn, so its gas would last for days.
const GUEST: &str = r#"(module (import "hive" "emit" (func $emit (param i32 i32 i32 i32))) ;; imports
    (memory (export "memory") 17) (data (i32.const 0) "seen") (table $refs 1 externref)
    (func (export "__alloc") (param i32) (result i32) (i32.const 1024))
    (func $recurse (call $recurse))
    (func (export "__hive_entry") (param $id i32) (param $at i32) (param $len i32) (result i64)
        (block $echo (block $emit (block $grow (block $recurse (block $spin (block $trap
            (br_table $echo $emit $grow $recurse $spin $trap (local.get $id)))
            (drop (i32.load (i32.const -4))))
            (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x100000)) (br 0)))
            (call $recurse))
            (drop (memory.grow (i32.const 1007))) (memory.fill (i32.const 0) (i32.const 65) (i32.const 0x4000000))
            (table.set $refs (i32.const 0) (table.get $refs (i32.const 0))) (br $echo))
            (call $emit (i32.const 0) (i32.const 4) (local.get $at) (local.get $len)))
        (i64.or (i64.const 0x40000000000) (i64.extend_i32_u (local.get $len)))))"#;

fn module_of(name: &str, wasm: Vec<u8>) -> Arc<Module> {
    let functions = ["echo", "emit", "grow", "recurse", "spin", "trap"];
    let manifest =
        json!({"name": name, "compiler": "wat", "language": "wat", "runtime": "hive-wasm-v1", "functions": functions});
    Arc::new(Module::from_parts(manifest.to_string().as_bytes(), wasm).unwrap())
}

pub fn module(name: &str) -> Arc<Module> {
    module_of(name, wat::parse_str(GUEST).unwrap())
}

pub fn call(function: &str, input: impl Into<Vec<u8>>) -> Call {
    Call { function: function.into(), input: input.into(), gas_limit: MAX_GAS_LIMIT }
}

pub fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

/// A program that runs `script` in place of a worker.
pub fn stand_in(dir: &TempDir, script: &str) -> PathBuf {
    let (draft, path) = (dir.path().join("draft"), dir.path().join("worker"));
    fs::write(&draft, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o700)).unwrap();
    // Copied by another process: a file that this one has just written may still be open in a forked child, and busy.
    assert!(std::process::Command::new("cp").args([&draft, &path]).status().unwrap().success());
    path
}

fn in_process(module: Arc<Module>, call: Call) -> Execution {
    let run = move || {
        let report =
            Program::compile(module.wasm()).unwrap().run(call.admit(&module).unwrap(), &call.input, call.gas_limit);
        Execution::new(&module, &call, report.unwrap())
    };
    engine::spawn(run).unwrap().join().unwrap()
}

#[tokio::test]
async fn a_confined_worker_gives_the_receipts_of_the_bare_engine() {
    let (pool, module) = (WorkerPool::new(BINARY.into(), PATIENT), module("sample"));
    for (call, outcome) in [
        (call("trap", ""), Outcome::Trap),
        (call("recurse", ""), Outcome::StackLimit),
        (Call { gas_limit: 100, ..call("spin", "") }, Outcome::OutOfGas),
        (call("emit", "1.5"), Outcome::HostCheck),
        (call("grow", "x"), Outcome::Ok),
        (call("echo", vec![0; MAX_INPUT_BYTES]), Outcome::Ok),
        (call("emit", "[".repeat(64) + "0" + &"]".repeat(64)), Outcome::Ok),
    ] {
        let execution = pool.execute(&module, call.clone()).await.unwrap();
        assert_eq!(execution.outcome, outcome, "{}: {:?}", call.function, execution.error);
        assert!(execution == in_process(module.clone(), call));
    }
}

#[tokio::test]
async fn event_data_that_looks_like_a_raw_value_crosses_the_pipe_unchanged() {
    let data = r#"{"$serde_json::private::RawValue":"1.5"}"#;
    let execution =
        WorkerPool::new(BINARY.into(), PATIENT).execute(&module("sample"), call("emit", data)).await.unwrap();
    assert_eq!(canon::encode(&execution.effects.events[0].data).unwrap(), data.as_bytes());
}

#[tokio::test]
async fn invalid_wasm_has_a_receipt_but_a_stateful_module_has_none() {
    let pool = WorkerPool::new(BINARY.into(), PATIENT);
    let receipt = pool.execute(&module_of("empty", vec![]), call("echo", "")).await.unwrap().receipt;
    assert_eq!((receipt.success, receipt.gas_used), (false, 0));

    let stateful = GUEST.replace(";; imports", r#"(import "storage" "del" (func (param i32 i32)))"#);
    let refusal = pool.execute(&module_of("stateful", wat::parse_str(stateful).unwrap()), call("echo", "")).await;
    assert_eq!(refusal, Err(ExecuteError::Stateful("storage.del".into())));
    assert!(refusal.unwrap_err().is_refusal());
}

#[tokio::test]
async fn quick_tasks_finish_while_endless_ones_run_on_every_core() {
    let (pool, module) = (Arc::new(WorkerPool::new(BINARY.into(), PATIENT)), module("sample"));
    let mut endless = JoinSet::new();
    for _ in 0..=cores() {
        let (pool, module) = (pool.clone(), module.clone());
        endless.spawn(async move { pool.execute(&module, call("spin", "")).await });
    }
    // Lets them take their places first.
    tokio::time::sleep(Duration::from_millis(50)).await;
    for turn in 0..20 {
        let execution = pool.execute(&module, call("echo", turn.to_string())).await.unwrap();
        assert_eq!(execution.effects.output, turn.to_string());
    }
    assert!(endless.try_join_next().is_none());
}

/// Its workers cost no CPU. One sleeps for as many seconds as the file `secs` gives at its start, and then works.
fn sleepy_pool(dir: &TempDir) -> (Arc<WorkerPool>, impl Fn(u32)) {
    let (secs, starts) = (dir.path().join("secs"), dir.path().join("starts"));
    let script = format!(
        "read secs <'{}'; echo >>'{}'; [ $secs = 120 ] && exec /bin/sleep 120; /bin/sleep $secs; exec '{BINARY}' worker",
        secs.display(),
        starts.display()
    );
    let pool = Arc::new(WorkerPool::new(stand_in(dir, &script), PATIENT));
    (pool, move |value| fs::write(&secs, format!("{value}\n")).unwrap())
}

async fn endless_calls(dir: &TempDir, pool: &Arc<WorkerPool>, count: usize) -> JoinSet<()> {
    let mut endless = JoinSet::new();
    for _ in 0..count {
        let pool = pool.clone();
        endless.spawn(async move { _ = pool.execute(&module("endless"), call("echo", "")).await });
    }
    while fs::read(dir.path().join("starts")).unwrap_or_default().len() < count {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    endless
}

#[tokio::test]
async fn more_endless_tasks_than_may_run_keep_neither_a_quick_one_nor_another_modules_slow_one_waiting() {
    let dir = TempDir::new().unwrap();
    let (pool, sleep_for) = sleepy_pool(&dir);
    sleep_for(120);
    let mut endless = endless_calls(&dir, &pool, cores() + MAX_SLOW_CALLS + 2).await;
    sleep_for(0);
    let (same, another) = (module("endless"), module("another"));
    // On a busy machine a quick call may outlast its trial, so it gets several.
    while timeout(Duration::from_secs(5), pool.execute(&same, call("echo", ""))).await.map(Result::unwrap).is_err() {}
    sleep_for(2);
    assert_eq!(pool.execute(&another, call("echo", "slow")).await.unwrap().effects.output, "slow");
    assert!(endless.try_join_next().is_none());
}

#[tokio::test]
async fn a_slow_call_that_finds_no_room_starts_afresh_when_there_is() {
    let dir = TempDir::new().unwrap();
    let ((pool, sleep_for), share) = (sleepy_pool(&dir), cores() + MAX_SLOW_CALLS_OF_MODULE);
    sleep_for(120);
    let endless = endless_calls(&dir, &pool, share).await;
    let make_room = async {
        // Its first worker would never answer.
        tokio::time::sleep(Duration::from_secs(5)).await;
        sleep_for(0);
        drop(endless);
    };
    let module = module("endless");
    let (execution, ()) = tokio::join!(pool.execute(&module, call("echo", "late")), make_room);
    assert_eq!(execution.unwrap().effects.output, "late");
    assert_eq!(fs::read(dir.path().join("starts")).unwrap().len(), share + 2);
}

#[tokio::test]
async fn the_deadline_counts_from_the_start_of_a_call_not_from_its_queueing() {
    let (dir, deadline) = (TempDir::new().unwrap(), Duration::from_millis(200));
    let pool = Arc::new(WorkerPool::new(stand_in(&dir, "exec /bin/sleep 60"), deadline));
    let (started, mut calls) = (Instant::now(), JoinSet::new());
    for _ in 0..3 * cores() {
        let pool = pool.clone();
        calls.spawn(async move { pool.execute(&module("sample"), call("echo", "")).await });
    }
    assert!(calls.join_all().await.iter().all(|ended| *ended == Err(ExecuteError::Deadline(deadline))));
    assert!(started.elapsed() >= 3 * deadline, "three waves, each with its own deadline");
}

#[tokio::test]
async fn a_worker_that_lies_or_dies_gives_no_receipt() {
    let report = |outcome, success, gas_used: u64, output, name: &str| {
        let events = if name.is_empty() { json!([]) } else { json!([{"name": name, "data": 1}]) };
        let effects = json!({"success": success, "gas_used": gas_used, "output": output, "events": events});
        let text = json!({"Ok": {"effects": effects, "outcome": outcome, "error": null}}).to_string();
        format!(r"printf '\0\0\0\{:o}%s' '{text}'; exec /bin/sleep 60", text.len())
    };
    let execute = async |script: &str| {
        let dir = TempDir::new().unwrap();
        WorkerPool::new(stand_in(&dir, script), PATIENT).execute(&module("sample"), call("echo", "")).await
    };
    assert_eq!(execute(&report("ok", true, 5, "hi", "seen")).await.unwrap().effects.output, "hi");
    for script in [
        report("ok", true, MAX_GAS_LIMIT + 1, "", ""),
        report("ok", false, 5, "", ""),
        report("ok", true, 5, "", "no name"),
        report("trap", false, 5, "hi", ""),
        report("out_of_gas", false, 5, "", ""),
        r"printf '\377\377\377\377'; exec /bin/sleep 60".into(),
        r"printf '\0\0\0\1x'; exec /bin/sleep 60".into(),
        "exit 3".into(),
    ] {
        let error = execute(&script).await.unwrap_err();
        assert!(matches!(error, ExecuteError::Worker(_)) && !error.is_refusal(), "{script}: {error}");
    }
}
