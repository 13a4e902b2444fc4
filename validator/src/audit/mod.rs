//! Replays a round or a whole epoch from a bundle, trusting only the network file. `docs/auditing.md` has the format.

pub mod basis;
pub mod bundle;
pub mod epoch;
mod on_chain;
pub mod reader;
mod replay;
pub mod report;
mod round;
pub mod seats;

use std::{io::BufRead, sync::Arc};

use anyhow::{Result, bail};
use quorate_proto::Network;
use quorate_runtime::WorkerPool;
use url::Url;

use self::{
    bundle::Bundle,
    on_chain::OnChain,
    reader::Parts,
    report::{Failure, Report},
};

pub struct Auditor<'a> {
    pub network: &'a Network,
    pub workers: Arc<WorkerPool>,
    /// Also check the snapshot and the blocks against this endpoint's chain.
    pub rpc_url: Option<Url>,
    /// Told the submissions of an epoch that are read, their total, and the rounds that are done.
    pub progress: &'a (dyn Fn(u64, u64, u64) + Sync),
}

impl Auditor<'_> {
    /// A check that fails is in the report. An error means that the bundle could not be judged.
    pub async fn audit(&self, input: impl BufRead) -> Result<Report> {
        let mut parts = Parts::new(input);
        let Some(bundle) = parts.next::<Bundle>()? else { bail!("it is empty") };
        let mut report = Report::default();
        let audited = async {
            let mut chain = OnChain::connect(self.rpc_url.as_ref(), self.network).await?;
            match (&bundle.round, &bundle.close) {
                (Some(round), None) => {
                    parts.end()?;
                    self.round(&bundle, round, &mut chain, &mut report).await
                }
                (None, Some(close)) => self.epoch(&bundle, close, parts, &mut chain, &mut report).await,
                _ => bail!("it must have either `round` or `close`"),
            }
        };
        report.failure = audited.await.err().map(anyhow::Error::downcast::<Failure>).transpose()?;
        report.holds = report.failure.is_none();
        Ok(report)
    }
}
