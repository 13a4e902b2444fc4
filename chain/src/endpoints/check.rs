//! What is asked of an endpoint to judge it: its chain, its contracts, its head and an old log.

use std::time::Duration;

use alloy_primitives::{Address, B256, Bytes, U64};
use futures::future::try_join_all;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::timeout;

use super::ranking::{Finding, OldLogs};
use crate::http::HttpError;
use crate::{ChainError, Deployment, Refusal, Rpc, Stream};

/// An endpoint that hangs must not hold up the one in use for long.
const PATIENCE: Duration = Duration::from_secs(3);

/// What an endpoint must serve.
pub(crate) struct Identity {
    pub chain_id: u64,
    pub contracts: Vec<(&'static str, Address)>,
}

/// An early log that is known to exist. An endpoint that has pruned old logs may answer with an empty list, so only
/// asking for such a one shows it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Landmark {
    pub block: u64,
    pub emitter: Address,
    pub signature: B256,
}

impl From<&Deployment> for Identity {
    fn from(deployment: &Deployment) -> Self {
        let contracts =
            [Stream::Staking, Stream::Projects].map(|stream| (stream.contract(), deployment.address(stream)));
        Self { chain_id: deployment.chain_id, contracts: contracts.into() }
    }
}

impl Identity {
    pub(super) async fn check(&self, rpc: &Rpc) -> Result<(), ChainError> {
        rpc.require_chain(self.chain_id).await?;
        self.require_code(rpc).await
    }

    async fn require_code(&self, rpc: &Rpc) -> Result<(), ChainError> {
        let codes =
            self.contracts.iter().map(|(_, address)| rpc.request::<_, Bytes>("eth_getCode", (*address, "latest")));
        match try_join_all(codes).await?.iter().zip(&self.contracts).find(|(code, _)| code.is_empty()) {
            Some((_, &(contract, address))) => {
                Err(ChainError::NoContract { endpoint: rpc.origin(), contract, address })
            }
            None => Ok(()),
        }
    }
}

impl Landmark {
    pub async fn require(self, rpc: &Rpc) -> Result<(), ChainError> {
        let block = U64::from(self.block);
        let filter =
            json!({"address": [self.emitter], "topics": [self.signature], "fromBlock": block, "toBlock": block});
        if rpc.request::<_, Vec<IgnoredAny>>("eth_getLogs", [filter]).await?.is_empty() {
            return Err(ChainError::HidesLogs { endpoint: rpc.origin(), block: self.block });
        }
        Ok(())
    }
}

pub(super) async fn examine(
    rpc: &Rpc,
    identity: &Identity,
    landmark: Option<Landmark>,
    in_full: bool,
) -> Result<Finding, ChainError> {
    let head = async {
        rpc.require_chain(identity.chain_id).await?;
        let code = async { if in_full { identity.require_code(rpc).await } else { Ok(()) } };
        Ok(futures::try_join!(code, rpc.head())?.1.number)
    };
    let timed_out = |_| Err(ChainError::Http { endpoint: rpc.origin(), cause: HttpError::TimedOut });
    let head = timeout(PATIENCE, head).await.unwrap_or_else(timed_out)?;
    let Some(landmark) = landmark.filter(|landmark| in_full && landmark.block <= head) else {
        return Ok(Finding { head, old_logs: OldLogs::Unknown });
    };
    let old_logs = match timeout(PATIENCE, landmark.require(rpc)).await {
        Ok(Ok(())) => OldLogs::Served,
        Ok(Err(
            error
            @ (ChainError::HidesLogs { .. } | ChainError::Refused { kind: Refusal::Lasting | Refusal::Other, .. }),
        )) => OldLogs::Hidden(error.to_string()),
        // Old logs may come from a slow archive.
        _ => OldLogs::Unknown,
    };
    Ok(Finding { head, old_logs })
}
