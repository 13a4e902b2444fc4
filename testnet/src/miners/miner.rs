//! What one miner does with an offer and a lease.

use std::{collections::hash_map::Entry, sync::Arc};

use alloy_primitives::{B256, keccak256};
use anyhow::{Context, Result, ensure};
use quorate_proto::{ed25519::NodeKey, sealed::offer::Answer};
use quorate_rules::{
    necter::{
        receipt::{Effects, Receipt},
        vote::Ballot,
    },
    sealed::lease::answer_message,
};
use quorate_runtime::{Call, Module};
use tokio::sync::mpsc::UnboundedSender;

use super::{Fault, Host};
use crate::relay::{FromHub, FromMiner, Seat, hello_message};

impl Host {
    pub(super) fn on_frame(self: &Arc<Self>, frame: FromHub, outbox: UnboundedSender<FromMiner>) {
        let finish = |outbox: UnboundedSender<FromMiner>, replies: Result<Vec<FromMiner>>| {
            let replies = replies.inspect_err(|error| tracing::warn!("no vote: {error:#}")).unwrap_or_default();
            // If the link is gone, the Hub sends its frame again on the next one.
            replies.into_iter().chain([FromMiner::Done]).for_each(|reply| drop(outbox.send(reply)));
        };
        match frame {
            FromHub::Challenge(challenge) => {
                let message = hello_message(self.network_id, challenge);
                let _ = outbox.send(FromMiner::Hello(
                    self.keys.iter().map(|(&public, key)| (public, key.sign(&message))).collect(),
                ));
            }
            FromHub::Offer(seat) => finish(outbox, self.answer(&seat)),
            FromHub::Lease { seat, input, .. } => {
                let host = self.clone();
                tokio::spawn(async move { finish(outbox, host.work(&seat, input.into()).await) });
            }
            FromHub::Outcome(told) => self.remember(told),
        }
    }

    fn answer(&self, seat: &Seat) -> Result<Vec<FromMiner>> {
        let answer = match self.fault(seat) {
            Some(Fault::Silence) => return Ok(Vec::new()),
            Some(Fault::Decline) => Answer::Declined,
            _ => Answer::Accepted,
        };
        let round_id = seat.task.round_id();
        let signature = self.key(seat)?.sign(answer_message(&round_id, answer));
        Ok(vec![FromMiner::Answer { round_id, position: seat.position, accept: answer == Answer::Accepted, signature }])
    }

    async fn work(&self, seat: &Seat, input: Vec<u8>) -> Result<Vec<FromMiner>> {
        let (task, key, fault) = (&seat.task, self.key(seat)?, self.fault(seat));
        ensure!(keccak256(&input) == task.input_hash, "the lease's input is not the task's");
        if fault == Some(Fault::MissLease) {
            return Ok(Vec::new());
        }
        let call = Call { function: task.function.clone(), input: input.clone(), gas_limit: task.gas_limit };
        let truth = self.workers.execute(&self.module(task.module_address).await?, call).await?.effects;
        let wrong_count = truth.output.parse().map_or(0, |count: u64| count.wrapping_add(1));
        let lie = Effects { success: true, output: wrong_count.to_string(), ..truth.clone() };
        let results = match fault {
            Some(Fault::Lie) => vec![lie],
            Some(Fault::Equivocate) => vec![truth, lie],
            _ => vec![truth],
        };
        let vote = |effects: Effects| {
            let receipt = Receipt::new(task.module_address, &task.function, &input, &effects);
            let ballot = Ballot::sign(key, &task.round_id(), seat.position, seat.payout_address, receipt);
            FromMiner::Vote { vote: ballot.to_vote(task).into(), output: effects.output }
        };
        Ok(results.into_iter().map(vote).collect())
    }

    async fn module(&self, address: B256) -> Result<Arc<Module>> {
        Ok(match self.modules.lock().await.entry(address) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(self.hub.module(address).await?.into()).clone(),
        })
    }

    fn key(&self, seat: &Seat) -> Result<&NodeKey> {
        self.keys.get(&seat.node_key).context("the Hub named a miner that is not hosted here")
    }

    fn fault(&self, seat: &Seat) -> Option<Fault> {
        let script = self.script.lock();
        script
            .faults
            .get(&seat.task.input_hash)
            .filter(|_| script.epoch == seat.task.epoch)?
            .get(&seat.position)
            .copied()
    }
}
