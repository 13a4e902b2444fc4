//! What every drill works with: the testnet, its seeded choices, and the record of what validators have shown.

use std::{
    cell::{Cell, RefCell},
    ops::Range,
    time::Duration,
};

use anyhow::{Context, Result};
use quorate::{files::read_json, node::NodeStatus};
use quorate_proto::Network;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{Run, verdict::Record};
use crate::{Testnet, client::eventually, drive::Driver, testnet::until_ready};

/// It only bounds a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Stage<'a> {
    pub run: Run,
    pub net: &'a Testnet,
    pub network: Network,
    pub record: RefCell<Record>,
    /// How many tasks so far.
    pub issued: Cell<usize>,
    /// Whether the load changes bonds and has miners lie, each of which adds to the chain's events for good.
    pub churns: Cell<bool>,
    /// The validators that the load does not wait for.
    excused: RefCell<Vec<usize>>,
    driver: Driver<'a>,
    choices: RefCell<StdRng>,
}

impl<'a> Stage<'a> {
    pub fn new(run: Run, net: &'a Testnet) -> Result<Self> {
        let mut driver = Driver::new(net)?;
        driver.patience = PATIENCE;
        Ok(Self {
            run,
            net,
            network: read_json("the network file", &net.description.network_file)?,
            record: Record::new(net.validators.len()).into(),
            issued: Cell::default(),
            churns: true.into(),
            excused: RefCell::default(),
            driver,
            choices: StdRng::seed_from_u64(run.seed).into(),
        })
    }

    pub fn driver(&self) -> Driver<'a> {
        let mut driver = self.driver.clone();
        (driver.excused, driver.churns) = (self.excused.borrow().clone(), self.churns.get());
        driver
    }

    pub fn excuse(&self, validators: &[usize]) {
        self.excused.replace(validators.into());
    }

    pub fn say(&self, text: impl std::fmt::Display) {
        self.run.say(text);
    }

    pub fn choose(&self, among: Range<usize>) -> usize {
        self.choices.borrow_mut().random_range(among)
    }

    pub fn validators(&self) -> Range<usize> {
        0..self.net.validators.len()
    }

    /// Those that run and are not excused.
    pub fn reachable(&self) -> Vec<usize> {
        self.validators().filter(|&index| self.is_running(index) && !self.excused.borrow().contains(&index)).collect()
    }

    /// A random validator, and then the others in turn.
    pub fn cast<const N: usize>(&self) -> [usize; N] {
        let first = self.choose(self.validators());
        std::array::from_fn(|nth| (first + nth) % self.validators().len())
    }

    pub fn name(&self, validator: usize) -> &'a str {
        &self.net.description.validators[validator].name
    }

    pub fn is_running(&self, validator: usize) -> bool {
        self.net.is_running(self.name(validator))
    }

    pub async fn status(&self, validator: usize) -> Result<NodeStatus> {
        self.net.validators[validator].get("/v1/node").await
    }

    /// Waits until the validator's status shows what is `awaited`.
    pub async fn until(&self, validator: usize, awaited: &str, holds: impl Fn(&NodeStatus) -> bool) -> Result<()> {
        let shows = async || holds(&self.status(validator).await?).then_some(()).context("it does not");
        eventually(PATIENCE, shows).await.with_context(|| format!("{} must {awaited}", self.name(validator)))
    }

    pub async fn until_it_answers(&self, validator: usize) -> Result<()> {
        until_ready(&self.net.processes, self.name(validator), async || self.status(validator).await.map(drop)).await
    }

    /// `kill -9`, between a last look at what it serves and a look at what that left on its disk.
    pub async fn kill(&self, validator: usize) -> Result<()> {
        self.look_at(validator).await;
        self.net.processes.check(self.name(validator))?;
        self.net.stop(self.name(validator))?;
        self.inspect_disk(validator)
    }

    pub async fn start(&self, validator: usize) -> Result<()> {
        self.net.start(self.name(validator)).await
    }
}
