//! The Hub's WebSockets to the processes that host miners.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, bail, ensure};
use axum::extract::ws::{Message, WebSocket};
use futures::{SinkExt, Stream, StreamExt};
use quorate_proto::{
    ed25519::{self, Check, PublicKey},
    sealed::offer::Answer,
};
use tokio::sync::mpsc::{self, UnboundedSender};

use super::Hub;
use crate::{
    layout::random_secret,
    relay::{self, FromHub, FromMiner, hello_message},
};

#[derive(Default)]
pub struct Links {
    hosts: HashMap<u64, Host>,
    miners: HashMap<PublicKey, u64>,
}

struct Host {
    outbox: UnboundedSender<FromHub>,
    in_flight: usize,
}

impl Links {
    pub fn hosts(&self) -> usize {
        self.hosts.len()
    }

    pub fn in_flight(&self) -> usize {
        self.hosts.values().map(|host| host.in_flight).sum()
    }

    pub fn host_of(&self, miner: &PublicKey) -> Option<u64> {
        self.miners.get(miner).copied()
    }

    pub fn is_online(&self, miner: &PublicKey) -> bool {
        self.miners.contains_key(miner)
    }

    /// A miner that is offline misses the frame.
    pub fn send(&mut self, miner: PublicKey, frame: FromHub) {
        if let Some(host) = self.miners.get(&miner).and_then(|host| self.hosts.get_mut(host)) {
            host.in_flight += usize::from(matches!(frame, FromHub::Offer(_) | FromHub::Lease { .. }));
            let _ = host.outbox.send(frame);
        }
    }
}

impl Hub {
    pub(super) async fn serve_link(self: Arc<Self>, socket: WebSocket) {
        let id = rand::random();
        let (mut sink, stream) = socket.split();
        let (outbox, mut frames) = mpsc::unbounded_channel();
        let write = async {
            while let Some(frame) = frames.recv().await {
                sink.send(Message::text(relay::encode(&frame))).await?;
            }
            Ok(())
        };
        if let Err(error) =
            tokio::select! { result = write => result, result = self.read_link(id, stream, outbox) => result }
        {
            tracing::info!("a link to miners ended: {error:#}");
        }
        let links = &mut self.state.lock().links;
        links.hosts.remove(&id);
        links.miners.retain(|_, host| *host != id);
    }

    async fn read_link(
        &self,
        id: u64,
        mut stream: impl Stream<Item = Result<Message, axum::Error>> + Unpin,
        outbox: UnboundedSender<FromHub>,
    ) -> Result<()> {
        let challenge = random_secret();
        outbox.send(FromHub::Challenge(challenge))?;
        let FromMiner::Hello(proofs) = next_frame(&mut stream).await? else { bail!("the first frame is not a hello") };
        let message = hello_message(self.network_id, challenge);
        let checks: Vec<_> = proofs.iter().map(|(key, signature)| Check::new(key, &message, signature)).collect();
        ensure!(
            !ed25519::verify_each(&checks).contains(&false),
            "a miner's signature on the challenge does not verify"
        );
        {
            let state = &mut *self.state.lock();
            state.links.hosts.insert(id, Host { outbox, in_flight: 0 });
            state.links.miners.extend(proofs.iter().map(|(key, _)| (*key, id)));
            self.resend_to(state, id);
        }
        loop {
            let handled = match next_frame(&mut stream).await? {
                FromMiner::Hello(_) => bail!("a second hello"),
                FromMiner::Answer { round_id, position, accept, signature } => self.on_answer(
                    round_id,
                    position,
                    if accept { Answer::Accepted } else { Answer::Declined },
                    signature,
                ),
                FromMiner::Vote { vote, output } => self.on_vote(&vote, &output),
                FromMiner::Done => {
                    self.state
                        .lock()
                        .links
                        .hosts
                        .entry(id)
                        .and_modify(|host| host.in_flight = host.in_flight.saturating_sub(1));
                    Ok(())
                }
            };
            // One miner's bad frame must not cut off the others on its host.
            if let Err(error) = handled {
                tracing::warn!("dropped a miner's frame: {error:#}");
            }
        }
    }
}

async fn next_frame(stream: &mut (impl Stream<Item = Result<Message, axum::Error>> + Unpin)) -> Result<FromMiner> {
    while let Some(message) = stream.next().await {
        if let Message::Text(text) = message? {
            return Ok(serde_json::from_str(&text)?);
        }
    }
    bail!("it was closed")
}
