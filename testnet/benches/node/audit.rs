//! `quorate audit` on a real testnet's epoch of 10 ms tasks.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use quorate_runtime::engine::{self, Program};
use quorate_testnet::{
    Size, Testnet,
    drive::{Driver, Planned},
    sample,
};
use rand::{RngExt, rngs::StdRng};

use crate::row::Row;

const TASKS: u64 = 1000;
const TASK_TIME: Duration = Duration::from_millis(10);
const TESTNET: &str = env!("CARGO_BIN_EXE_quorate-testnet");

fn quorate() -> Command {
    Command::new(Path::new(TESTNET).with_file_name("quorate"))
}

/// The time of the bare calls, one after another, with the module compiled beforehand.
fn bare(limits: Vec<u64>) -> Result<Duration> {
    let wasm = sample::module()?.wasm().to_vec();
    let work = move || {
        let (program, start) = (Program::compile(&wasm)?, Instant::now());
        for limit in limits {
            program.run(0, limit.to_string().as_bytes(), 1_000_000_000)?;
        }
        Ok::<_, engine::Fault>(start.elapsed())
    };
    engine::spawn(work)?.join().ok().and_then(Result::ok).ok_or_else(|| anyhow!("the engine failed"))
}

pub fn measure(rng: &mut StdRng) -> Result<Vec<Row>> {
    let mut limit = 1_000_000;
    for _ in 0..4 {
        limit = (limit as f64 * TASK_TIME.div_duration_f64(bare(vec![limit; 10])? / 10)) as u64;
    }
    let limits: Vec<_> = (0..TASKS).map(|_| rng.random_range(limit * 98 / 100..=limit * 102 / 100)).collect();
    let dir = tempfile::tempdir()?;
    let bundle = tokio::runtime::Runtime::new()?.block_on(export(dir.path(), &limits))?;
    let cores = std::thread::available_parallelism()?.get() as u32;
    let (mut ours, mut floor) = (Duration::MAX, Duration::MAX);
    for _ in 0..2 {
        let start = Instant::now();
        let audit =
            quorate().arg("audit").arg("--network").arg(dir.path().join("network.json")).arg(&bundle).output()?;
        ours = ours.min(start.elapsed());
        ensure!(
            audit.status.success() && String::from_utf8(audit.stdout)?.contains(&format!("{TASKS} redrawn")),
            "the audit failed"
        );
        floor = floor.min(bare(limits.clone())? / cores);
    }
    Ok(vec![Row::millis("audit-epoch", (ours, floor), "Floor: the bare wasmtime calls, divided by the cores")])
}

async fn export(dir: &Path, limits: &[u64]) -> Result<PathBuf> {
    let (net, _owner) = Testnet::up(dir, Size { validators: 4, miners: 12 }, TESTNET.into()).await?;
    let driver = Driver::new(&net)?;
    let (window, certified) = driver.next_epoch().await?;
    certified?;
    driver
        .await_rounds(
            &driver.run_tasks(&limits.iter().map(|&limit| Planned::count_primes(limit)).collect::<Vec<_>>()).await?,
        )
        .await?;
    driver.close(window.epoch).await?;
    let (path, project) = (dir.join("epoch.json"), net.description.projects[0].to_string());
    let arguments = ["export", "epoch", &project, &window.epoch.to_string(), "--api", &net.validators[0].url];
    ensure!(
        quorate().args(arguments).stdout(Stdio::from(File::create(&path)?)).status()?.success(),
        "the export failed"
    );
    eprintln!("the bundle of {TASKS} rounds has {} kB", fs::metadata(&path)?.len() / 1000);
    Ok(path)
}
