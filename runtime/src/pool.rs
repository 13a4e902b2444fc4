//! Runs calls in worker processes, under a deadline.
//!
//! Gas does not bound time, so any call may be slow. One call per core is on trial at a time. One that turns out slow
//! moves to the slow lane, and runs on beside the next. If that lane is full it is killed, to start afresh when its turn
//! there comes. So no number of endless calls keeps a quick one waiting for a deadline.

use std::{collections::VecDeque, io, num::NonZero, path::PathBuf, pin::pin, sync::Arc, thread, time::Duration};

use parking_lot::Mutex;
use quorate_limits::descriptors;
use tokio::{
    sync::Semaphore,
    time::{error::Elapsed, sleep, timeout},
};

use crate::{
    Call, ExecuteError, Execution, Module,
    engine::Fault,
    error::printable,
    slow_lane::{MAX_SLOW_CALLS, SlowLane, Turn},
    worker::{Reply, Worker},
};

const SLOW_AFTER: Duration = Duration::from_millis(250);
/// A call gets this many times [`SLOW_AFTER`] while the slow lane is full, since it then shares the cores with that.
const TRIAL_LOOKS: usize = 4;
/// How many idle workers are kept beyond one per core.
const SPARE_IDLE_WORKERS: usize = 8;

type Answered = Result<io::Result<Reply>, Elapsed>;

pub struct WorkerPool {
    program: PathBuf,
    deadline: Duration,
    cores: usize,
    trials: Semaphore,
    slow_lane: SlowLane,
    /// The least recently used first.
    idle: Mutex<VecDeque<Worker>>,
}

impl WorkerPool {
    /// `program worker` must call [`crate::worker::serve`]. The deadline covers compiling and running, not queueing.
    pub fn new(program: PathBuf, deadline: Duration) -> Self {
        // Each core adds a worker on trial, a slow one and an idle one.
        let affordable = descriptors::workers().saturating_sub(MAX_SLOW_CALLS + SPARE_IDLE_WORKERS) / 3;
        let cores = thread::available_parallelism().map_or(1, NonZero::get).min(affordable.max(1));
        let (trials, slow_lane) = (Semaphore::new(cores), SlowLane::new(cores));
        Self { program, deadline, cores, trials, slow_lane, idle: Mutex::default() }
    }

    /// Starts workers from the running binary, even after an upgrade has replaced its file.
    pub fn of_this_program(deadline: Duration) -> Self {
        Self::new("/proc/self/exe".into(), deadline)
    }

    /// Dropping the future kills the call's worker.
    pub async fn execute(&self, module: &Arc<Module>, call: Call) -> Result<Execution, ExecuteError> {
        let func_id = call.admit(module)?;
        // The semaphore is never closed, so the result holds a permit.
        let trial = self.trials.acquire().await;
        let mut worker = self.worker_for(module)?;
        let (answered, trial) = {
            let mut answer = pin!(timeout(self.deadline, worker.call(module, func_id, &call)));
            tokio::select! {
                biased;
                answered = &mut answer => (Some(answered), Some(trial)),
                turn = self.turn_once_slow(module) => match turn {
                    Some(_turn) => {
                        drop(trial);
                        (Some(answer.await), None)
                    }
                    None => (None, Some(trial)),
                },
            }
        };
        if let Some(answered) = answered {
            return self.conclude(worker, answered, module, &call).await;
        }
        worker.stop().await;
        drop(trial);
        let _turn = self.slow_lane.enter(module.address()).await;
        let mut worker = self.worker_for(module)?;
        let answered = timeout(self.deadline, worker.call(module, func_id, &call)).await;
        self.conclude(worker, answered, module, &call).await
    }

    /// `None` if the trial ends with the slow lane still full.
    async fn turn_once_slow(&self, module: &Module) -> Option<Turn> {
        for _ in 0..TRIAL_LOOKS {
            sleep(SLOW_AFTER).await;
            if let Some(turn) = self.slow_lane.try_enter(module.address()) {
                return Some(turn);
            }
        }
        None
    }

    async fn conclude(
        &self,
        worker: Worker,
        answered: Answered,
        module: &Module,
        call: &Call,
    ) -> Result<Execution, ExecuteError> {
        match answered {
            Ok(Ok(Err(fault @ Fault::Host(_)))) => {
                // A fresh process may fare better.
                worker.stop().await;
                Err(fault.into())
            }
            Ok(Ok(reply)) => {
                self.rest(worker).await;
                Ok(Execution::new(module, call, reply?))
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
