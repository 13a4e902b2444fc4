//! What every long-running Quorate process needs: logs, and a clean stop.

use std::io::IsTerminal;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;

use crate::logs::{self, LogFormat};

/// Logs to standard error, as text.
pub fn start_logs(level: LevelFilter) {
    logs::start(level, LogFormat::Text);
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

/// A Unix time for people to read.
pub fn date(time: u64) -> String {
    // The end of the year 9999, past which the library panics.
    const LATEST: u64 = 253_402_300_799;
    httpdate::fmt_http_date(std::time::UNIX_EPOCH + std::time::Duration::from_secs(time.min(LATEST)))
}
