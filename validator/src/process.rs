//! What every long-running Quorate process needs: logs, and a clean stop.

use std::io::IsTerminal;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

/// Logs to standard error. Libraries log only errors, since their finer levels can print URLs and bodies.
pub fn start_logs(level: LevelFilter) {
    let targets = Targets::new().with_target("quorate", level).with_default(LevelFilter::ERROR);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines).with(targets).init();
}

/// Runs `main` on a new runtime, and then drops every task, which closes the databases and kills the workers.
pub fn block_on(main: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    // A task that died alone would leave a process that looks alive and does no work.
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::abort();
    }));
    let result = runtime.block_on(main);
    // A task that comes back from blocking work to find the timers gone ends with a panic, which is no fault.
    std::panic::set_hook(Box::new(|_| {}));
    result
}

/// Catches SIGTERM, SIGINT and SIGHUP from now on, and resolves at the first of them.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let [terminate, interrupt, hangup] =
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(signal);
    let (mut terminate, mut interrupt, mut hangup) = (terminate?, interrupt?, hangup?);
    // With no terminal, a hangup is a log rotator's or a closed login's, and no reason to stop.
    let on_terminal = std::io::stderr().is_terminal();
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv(), if on_terminal => {}
        }
    })
}

pub fn unix_time() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
