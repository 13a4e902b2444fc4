//! A page of the API at 1,000,000 stored rounds against the same page at 1,000, over HTTP from RocksDB.

#[path = "../../tests/necter_api/stored.rs"]
mod stored;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use quorate::api::explorer::Explorer;
use quorate_testnet::client::Api;
use rand::{RngExt, rngs::StdRng};
use serde_json::Value;

use self::stored::{PROJECTS, Stored};
use crate::row::Row;

const REQUESTS: usize = 400;

struct Server {
    api: Api,
    submissions: u64,
    rounds_in_each: u32,
    first_epoch: u64,
}

/// Where a page starts. A deep one is drawn anew for each request, so that it is mostly not in RocksDB's cache.
#[derive(Clone, Copy)]
enum Start {
    First,
    Submission,
    Slot,
    Epoch,
    Event,
}

impl Server {
    async fn new(submissions: u64, rounds_in_each: u32) -> Result<Self> {
        let stored = Arc::new(Stored::new(submissions, rounds_in_each)?);
        let first_epoch = stored.projects().get(&PROJECTS[0]).map_or(0, |project| project.first_epoch(0));
        Ok(Self { api: stored.start().await?.0, submissions, rounds_in_each, first_epoch })
    }

    /// It leaves enough rows for a full page.
    fn cursor(&self, start: Start, rng: &mut StdRng) -> String {
        let (submission, index) = (rng.random_range(52..self.submissions), rng.random_range(0..self.rounds_in_each));
        let epoch = self.first_epoch + submission / 2;
        match start {
            Start::First => String::new(),
            Start::Submission => format!("{submission:016x}{index:08x}"),
            Start::Slot => format!("{epoch:016x}{index:08x}"),
            Start::Epoch => format!("{:016x}{:x}", epoch * 3600, PROJECTS[1]),
            Start::Event => {
                format!("{:016x}", rng.random_range(0..self.submissions * u64::from(self.rounds_in_each) * 3 / 4))
            }
        }
    }

    async fn time(&self, path: &str, start: Start, items: Option<usize>, rng: &mut StdRng) -> Result<Duration> {
        let path = format!("{path}&cursor={}", self.cursor(start, rng));
        let started = Instant::now();
        let (status, body) = self.api.raw(&path).await?;
        let took = started.elapsed();
        let served = serde_json::from_str::<Value>(&body)?["items"].as_array().map(Vec::len);
        ensure!(status == 200 && served == items, "{path} gave {status} with {served:?} items");
        Ok(took)
    }
}

pub fn measure(rng: &mut StdRng) -> Result<Vec<Row>> {
    let (project, full) = (PROJECTS[0], Some(50));
    let pages = [
        ("first page of rounds", "/v1/explorer/rounds?".into(), Start::First, full),
        ("deep page of rounds", "/v1/explorer/rounds?".into(), Start::Submission, full),
        ("deep page of a project's rounds", format!("/v1/projects/{project}/rounds?"), Start::Slot, full),
        ("deep page of failed rounds", "/v1/explorer/rounds?state=failed".into(), Start::Submission, full),
        (
            "deep page by module and state",
            format!("/v1/explorer/rounds?module={project}&state=finalized"),
            Start::Submission,
            full,
        ),
        ("filter that matches no round", "/v1/explorer/rounds?kind=exec".into(), Start::First, Some(0)),
        ("deep page of epochs", "/v1/explorer/epochs?".into(), Start::Epoch, full),
        ("deep page of a project's events", format!("/v1/events?project_id={project}"), Start::Event, full),
        ("statistics", "/v1/explorer/stats?".into(), Start::First, None),
    ];
    tokio::runtime::Runtime::new()?.block_on(async {
        let (servers, mut rows) = ([Server::new(1000, 1000).await?, Server::new(100, 10).await?], Vec::new());
        for (name, path, start, items) in pages {
            // In turns, so that a busy moment costs both alike.
            let mut times = [Vec::new(), Vec::new()];
            for turn in 0..2 * REQUESTS {
                times[turn % 2].push(servers[turn % 2].time(&path, start, items, rng).await?);
            }
            let [large, small] = times.map(|mut times| *times.select_nth_unstable(REQUESTS / 2).1);
            rows.push(Row::millis(
                format!("API at 1,000,000 rounds: {name}"),
                (large, small),
                "the same at 1,000 rounds",
            ));
        }
        Ok(rows)
    })
}
