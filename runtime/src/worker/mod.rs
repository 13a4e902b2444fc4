//! The worker process, which serves one module over its standard input and output.

mod handle;
mod pipe;
mod sandbox;

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    process::{self, ExitCode},
    sync::mpsc::{self, Receiver},
};

pub(crate) use handle::Worker;
pub(crate) use pipe::Reply;
pub use sandbox::confine;

use self::pipe::Request;
use crate::engine::{self, Fault, Program};

/// The whole of a binary's `worker` subcommand. Call it before starting a runtime or opening a file.
///
/// This thread only reads, so it sees the pipe close the moment the parent dies, whatever the guest is doing.
pub fn serve() -> ExitCode {
    let (frames, received) = mpsc::channel();
    let answering = engine::spawn(move || {
        // The parent must not wait out its deadline for a thread that is gone.
        let served = panic::catch_unwind(AssertUnwindSafe(|| answer(&received)));
        process::exit(if matches!(served, Ok(Ok(()))) { 0 } else { 1 })
    });
    if answering.is_err() {
        return ExitCode::FAILURE;
    }
    let mut stdin = io::stdin().lock();
    while pipe::read_request_frame(&mut stdin).is_ok_and(|frame| frames.send(frame).is_ok()) {}
    ExitCode::SUCCESS
}

fn answer(frames: &Receiver<Vec<u8>>) -> io::Result<()> {
    let confined = confine().map_err(|error| Fault::Host(format!("the worker could not be confined: {error}")));
    let Ok(wasm) = frames.recv() else { return Ok(()) };
    let program = confined.and_then(|()| Program::compile(&wasm));
    drop(wasm);
    for frame in frames {
        let Request { func_id, gas_limit, input } = Request::decode(&frame).ok_or(io::ErrorKind::InvalidData)?;
        let reply: Reply =
            program.as_ref().map_err(Fault::clone).and_then(|ready| ready.run(func_id, input, gas_limit));
        pipe::write_reply(&mut io::stdout().lock(), &reply)?;
    }
    Ok(())
}
