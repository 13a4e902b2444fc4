//! The parent's end of one worker. The guest may have taken the worker over, so nothing it says is believed unchecked.

use std::{io, path::Path, process::Stdio};

use alloy_primitives::B256;
use tokio::{
    io::{AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use super::pipe::{self, Reply, Request};
use crate::{Call, Module};

/// Dropping it kills the process.
pub struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    /// The one module that it serves, from its first call on.
    module: Option<B256>,
}

impl Worker {
    pub fn spawn(program: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        command
            .arg0("quorate")
            .arg("worker")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.kill_on_drop(true).spawn()?;
        let (requests, replies) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { process, requests, replies: BufReader::new(replies), module: None })
    }

    pub fn serves(&self, module: &Module) -> bool {
        self.module == Some(module.address())
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// After an error, or if the future is dropped, the worker is out of step and must not be used again.
    pub async fn call(&mut self, module: &Module, func_id: u32, call: &Call) -> io::Result<Reply> {
        if self.module.is_none() {
            self.module = Some(module.address());
            self.requests.write_all(&pipe::frame(&[module.wasm()])).await?;
        }
        let request = Request { func_id, gas_limit: call.gas_limit, input: &call.input };
        self.requests.write_all(&request.to_frame()).await?;
        match pipe::read_reply(&mut self.replies).await? {
            Ok(report) if !report.is_possible(call.gas_limit) => Err(io::Error::other("its reply breaks the limits")),
            reply => Ok(reply),
        }
    }

    /// Kills and reaps the process, and says how it ended.
    pub async fn stop(mut self) -> String {
        // This fails only if the process has already ended.
        self.process.start_kill().ok();
        self.process.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}
