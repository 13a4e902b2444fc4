//! Runs calls in worker processes, under a deadline.
//!
//! Gas does not bound time, so any call may be slow. About one call runs per core, but one that turns out slow gives
//! its place to the next in line, and runs on beside it.

use std::{collections::VecDeque, num::NonZero, path::PathBuf, pin::pin, sync::Arc, thread, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::timeout};

use crate::{Call, ExecuteError, Execution, Module, engine::Fault, error::printable, worker::Worker};

const SLOW_AFTER: Duration = Duration::from_millis(250);
/// How many calls may run beyond one per core. Past that, a call waits for a slow one to end.
pub const MAX_SLOW_CALLS: usize = 16;
/// How many idle workers are kept beyond one per core.
const SPARE_IDLE_WORKERS: usize = 8;

pub struct WorkerPool {
    program: PathBuf,
    deadline: Duration,
    cores: usize,
    running: Semaphore,
    places: Semaphore,
    /// The least recently used first.
    idle: Mutex<VecDeque<Worker>>,
}

impl WorkerPool {
    /// `program worker` must call [`crate::worker::serve`]. The deadline covers compiling and running, not queueing.
    pub fn new(program: PathBuf, deadline: Duration) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let (running, places) = (Semaphore::new(cores + MAX_SLOW_CALLS), Semaphore::new(cores));
        Self { program, deadline, cores, running, places, idle: Mutex::default() }
    }

    /// Starts workers from the running binary, even after an upgrade has replaced its file.
    pub fn of_this_program(deadline: Duration) -> Self {
        Self::new("/proc/self/exe".into(), deadline)
    }

    /// Dropping the future kills the call's worker.
    pub async fn execute(&self, module: &Arc<Module>, call: Call) -> Result<Execution, ExecuteError> {
        let func_id = call.admit(module)?;
        // Neither semaphore is ever closed, so each result holds a permit.
        let _running = self.running.acquire().await;
        let place = self.places.acquire().await;
        let mut worker = self.worker_for(module)?;
        let answered = {
            let mut answer = pin!(timeout(self.deadline, worker.call(module, func_id, &call)));
            match timeout(SLOW_AFTER, &mut answer).await {
                Ok(answered) => answered,
                Err(_slow) => {
                    drop(place);
                    answer.await
                }
            }
        };
        match answered {
            Ok(Ok(Err(fault @ Fault::Host(_)))) => {
                // A fresh process may fare better.
                worker.stop().await;
                Err(fault.into())
            }
            Ok(Ok(reply)) => {
                self.rest(worker).await;
                Ok(Execution::new(module, &call, reply?))
            }
            Ok(Err(error)) => {
                let cause = printable(&error.to_string());
                Err(ExecuteError::Worker(format!("{cause} ({})", worker.stop().await)))
            }
            Err(_late) => {
                worker.stop().await;
                Err(ExecuteError::Deadline(self.deadline))
            }
        }
    }

    fn worker_for(&self, module: &Module) -> Result<Worker, ExecuteError> {
        while let Some(mut worker) = self.take_idle(module) {
            if worker.is_alive() {
                return Ok(worker);
            }
        }
        Worker::spawn(&self.program)
            .map_err(|error| ExecuteError::Start(format!("{}: {error}", self.program.display())))
    }

    fn take_idle(&self, module: &Module) -> Option<Worker> {
        let mut idle = self.idle.lock();
        let index = idle.iter().rposition(|worker| worker.serves(module))?;
        idle.remove(index)
    }

    async fn rest(&self, worker: Worker) {
        let evicted = {
            let mut idle = self.idle.lock();
            idle.push_back(worker);
            if idle.len() > self.cores + SPARE_IDLE_WORKERS { idle.pop_front() } else { None }
        };
        if let Some(worker) = evicted {
            worker.stop().await;
        }
    }
}
