//! Watches real workers through `/proc`: their confinement, their number and their end.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

use alloy_primitives::hex;
use quorate_runtime::{ExecuteError, MAX_SLOW_CALLS, MAX_SLOW_CALLS_OF_MODULE, WorkerPool};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;
use tokio::{process::Command, task::JoinSet, time::sleep};

use crate::{
    BINARY,
    pool::{PATIENT, call, cores, module, stand_in},
};

/// The children of one thread, zombies included. Each test here spawns its workers from its own thread.
fn children(thread: &str) -> Vec<i32> {
    let listed = fs::read_to_string(format!("/proc/{thread}/children")).unwrap();
    listed.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

fn workers() -> Vec<i32> {
    children("thread-self")
}

/// The fields of `stat` from the state on, or none if the process is gone.
fn stat(pid: i32) -> Vec<String> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    text.rsplit(')').next().unwrap().split_whitespace().map(Into::into).collect()
}

fn has_ended(pid: i32) -> bool {
    stat(pid).first().is_none_or(|state| state == "Z") && entries(pid, "task").len() <= 1
}

fn entries(pid: i32, folder: &str) -> Vec<PathBuf> {
    fs::read_dir(format!("/proc/{pid}/{folder}")).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "never happened: {what}");
        sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_worker_holds_only_its_pipes_and_is_confined() {
    let pool = WorkerPool::new(BINARY.into(), PATIENT);
    pool.execute(&module("sample"), call("grow", "")).await.unwrap();
    let [pid] = workers()[..] else { panic!("one call takes one worker") };
    let read = |path: &Path| fs::read_to_string(path).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    let of_worker = |file| read(format!("/proc/{pid}/{file}").as_ref());

    assert_eq!(of_worker("environ"), "");
    for open in entries(pid, "fd") {
        let target = fs::read_link(open).unwrap().display().to_string();
        assert!(target.starts_with("pipe:") || target == "/dev/null", "{target}");
    }
    for limit in ["open files 0 0", "file size 0 0", "core file size 0 0", "data size 1073741824 1073741824"] {
        assert!(of_worker("limits").contains(&format!("Max {limit}")), "{limit}");
    }
    let threads = entries(pid, "task");
    assert!(threads.iter().all(|thread| read(&thread.join("status")).contains("NoNewPrivs: 1 Seccomp: 2")));
    let niceness = |thread: &Path| stat(thread.file_name().unwrap().to_str().unwrap().parse().unwrap())[16].clone();
    let guest = threads.iter().find(|thread| read(&thread.join("comm")) == "guest").unwrap();
    let ours: i32 = stat(pid)[16].parse().unwrap();
    assert_eq!(niceness(guest), (ours + 10).min(19).to_string());
}

#[tokio::test]
async fn a_worker_is_reused_for_its_own_module_only_and_replaced_if_it_dies() {
    let (pool, first) = (WorkerPool::new(BINARY.into(), PATIENT), module("first"));
    for _ in 0..3 {
        pool.execute(&first, call("trap", "")).await.unwrap();
    }
    let [pid] = workers()[..] else { panic!("three calls in turn take one worker") };
    pool.execute(&module("second"), call("echo", "")).await.unwrap();
    assert_eq!(workers().len(), 2);

    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    eventually("the worker dies", || has_ended(pid)).await;
    assert_eq!(pool.execute(&first, call("echo", "again")).await.unwrap().effects.output, "again");
    assert!(!workers().contains(&pid));
}

#[tokio::test]
async fn idle_workers_are_capped_and_end_with_their_pool() {
    let pool = WorkerPool::new(BINARY.into(), PATIENT);
    for index in 0..cores() + 11 {
        pool.execute(&module(&index.to_string()), call("echo", "")).await.unwrap();
    }
    assert_eq!(workers().len(), cores() + 8);
    drop(pool);
    eventually("all end", || workers().into_iter().all(has_ended)).await;
}

#[tokio::test]
async fn a_task_that_never_returns_is_killed_and_reaped_at_its_deadline() {
    let deadline = Duration::from_millis(600);
    let error =
        WorkerPool::new(BINARY.into(), deadline).execute(&module("sample"), call("spin", "")).await.unwrap_err();
    assert!(error == ExecuteError::Deadline(deadline) && !error.is_refusal());
    assert_eq!(workers(), [0; 0]);
}

#[tokio::test]
async fn slow_calls_are_capped_for_each_module_and_in_all_and_a_cancelled_one_loses_its_worker() {
    let dir = TempDir::new().unwrap();
    let (pool, mut calls) = (Arc::new(WorkerPool::new(stand_in(&dir, "exec /bin/sleep 120"), PATIENT)), JoinSet::new());
    let share = cores() + MAX_SLOW_CALLS_OF_MODULE;
    for (name, most) in [("first", share), ("second", cores() + MAX_SLOW_CALLS)] {
        for _ in 0..share + 2 {
            let pool = pool.clone();
            calls.spawn(async move { pool.execute(&module(name), call("echo", "")).await });
        }
        eventually("the cap is passed by a trial", || workers().len() > most).await;
        // Longer than a trial, so none is left.
        let mut last_trial = Instant::now();
        while last_trial.elapsed() < Duration::from_millis(1500) {
            assert!(workers().len() <= most + cores());
            if workers().len() > most {
                last_trial = Instant::now();
            }
            sleep(Duration::from_millis(10)).await;
        }
        assert_eq!(workers().len(), most);
    }
    calls.shutdown().await;
    eventually("all end", || workers().into_iter().all(has_ended)).await;
}

#[tokio::test]
async fn a_spinning_worker_ends_when_its_parent_is_killed() {
    let (dir, module) = (TempDir::new().unwrap(), module("sample"));
    let input = json!({
        "manifest": module.manifest(), "wasm_hex": hex::encode(module.wasm()),
        "function": "spin", "input_utf8": "", "gas_limit": call("spin", "").gas_limit,
    });
    fs::create_dir(dir.path().join("runtime")).unwrap();
    fs::write(dir.path().join("runtime/execution.json"), json!([{"input": input, "expected": {}}]).to_string())
        .unwrap();
    let mut parent = Command::new(BINARY);
    let mut parent = parent.arg(dir.path()).stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let main_thread = format!("{0}/task/{0}", parent.id().unwrap());

    // A fifth of a second of CPU is far more than compiling takes.
    let is_spinning = |pid: &i32| stat(*pid)[11].parse::<u64>().unwrap() >= 20;
    eventually("the worker spins", || children(&main_thread).iter().any(is_spinning)).await;
    let worker = children(&main_thread)[0];
    parent.kill().await.unwrap();
    eventually("the worker ends", || has_ended(worker)).await;
}

#[tokio::test]
async fn a_host_short_of_memory_gives_no_receipt_rather_than_a_failed_grow() {
    let dir = TempDir::new().unwrap();
    // Room for the worker's own stack, but not for 64 MiB more.
    let pool = WorkerPool::new(stand_in(&dir, &format!("ulimit -d 80000; exec '{BINARY}' worker")), PATIENT);
    assert!(pool.execute(&module("sample"), call("echo", "")).await.is_ok());
    let error = pool.execute(&module("sample"), call("grow", "")).await.unwrap_err();
    assert!(matches!(error, ExecuteError::Host(_)) && !error.is_refusal(), "{error}");
}
