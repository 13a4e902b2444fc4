//! Walks one project: its manifests, and then each epoch with its rounds, slashes and rewards.

use std::collections::{BTreeMap, HashSet};

use alloy_primitives::B256;
use futures::{StreamExt, stream};
use quorate_rules::{duties::ProjectEpoch, necter::round_id::RoundId};
use serde_json::Value;

use super::{
    Checker,
    rounds::Ledger,
    slashes::Accusation,
    source::IN_FLIGHT,
    subject::{loosely, stated},
};

/// What the lists name in one epoch.
#[derive(Default)]
struct Agenda {
    summary: Option<Value>,
    rounds: Vec<(RoundId, Value)>,
    slashes: Vec<Accusation>,
}

impl Checker<'_> {
    pub(super) async fn project(&self, project_id: B256) {
        self.bindings.lock().clear();
        let manifests = self.manifests(project_id).await;
        let mut agendas: BTreeMap<Option<u64>, Agenda> = BTreeMap::new();
        // Before the rounds, so that an epoch which is closed in this list has all its rounds in that one.
        for item in self.newest("epochs", project_id, self.bounds.epochs).await.0 {
            let subject = self.findings.about(format!("the list of epochs of {project_id}"));
            if let Some(epoch) = subject.read("epoch", &item["epoch"]) {
                agendas.entry(Some(epoch)).or_default().summary = Some(item);
            }
        }
        let (rounds, has_all_rounds) = self.newest("rounds", project_id, self.bounds.rounds).await;
        let (total, mut done) = (rounds.len(), 0);
        let all_placed = self.place_rounds(project_id, rounds, &mut agendas).await;
        let oldest_with_rounds = agendas.iter().find_map(|(epoch, agenda)| epoch.filter(|_| !agenda.rounds.is_empty()));
        for accusation in self.accusations(project_id, &manifests).await {
            agendas.entry(Some(accusation.epoch)).or_default().slashes.push(accusation);
        }
        for (epoch, Agenda { summary, rounds, slashes }) in agendas.into_iter().rev() {
            let epoch = epoch.map(|epoch| ProjectEpoch { project_id, epoch });
            (self.progress)(done, total + 1, &format!("rounds of {project_id}"));
            let certified = if let Some(epoch) = epoch { self.snapshot(epoch, &manifests).await } else { None };
            let is_past_bound = oldest_with_rounds.zip(epoch).is_none_or(|(oldest, epoch)| epoch.epoch <= oldest);
            let mut ledger = Ledger::new(all_placed && (has_all_rounds || !is_past_bound));
            let read = async |(id, item)| (id, item, self.round_reply(id).await);
            let mut replies = stream::iter(rounds).map(read).buffered(IN_FLIGHT);
            while let Some((round_id, item, served)) = replies.next().await {
                (self.progress)(done, total + 1, &format!("rounds of {project_id}"));
                done += 1;
                self.round(project_id, round_id, &item, served.as_ref(), certified.as_ref(), &mut ledger);
            }
            slashes.iter().for_each(|accusation| accusation.place(self.findings, certified.as_ref()));
            if let Some((epoch, summary)) = epoch.zip(summary) {
                self.rewards(epoch, &summary, &manifests, certified.as_ref(), &ledger).await;
            }
        }
    }

    /// From the explorer, which also lists fallback rounds, or else from the project's own route. Also says whether
    /// that is all of them.
    pub(super) async fn newest(&self, what: &str, project_id: B256, most: usize) -> (Vec<Value>, bool) {
        let filter = [("project_id", project_id.to_string())];
        let mut listing = self.list_where(what, &format!("/v1/explorer/{what}"), &filter, most).await;
        if listing.items.is_empty() && listing.cut_short.is_some() && what != "slashes" {
            listing = self.list(what, &format!("/v1/projects/{project_id}/{what}"), most).await;
        }
        if !listing.is_whole && listing.cut_short.is_none() {
            self.findings.skip(&format!("older {what}"), format!("there are more than --{what}"), project_id);
        }
        (listing.items, listing.is_whole)
    }

    /// Says whether each round that may earn units is known to be in its epoch.
    async fn place_rounds(
        &self,
        project_id: B256,
        items: Vec<Value>,
        agendas: &mut BTreeMap<Option<u64>, Agenda>,
    ) -> bool {
        let (mut seen, mut all_placed) = (HashSet::new(), true);
        for item in items {
            let subject = self.findings.about(format!("the list of rounds of {project_id}"));
            if item["round_id"].as_str().is_some_and(|id| id.starts_with("reward:") || id.starts_with("epoch:")) {
                subject.skip("reward rounds", "Necter publishes no shape for their votes");
                continue;
            }
            let Some(round_id) = subject.read::<RoundId>("round_id", &item["round_id"]) else {
                all_placed = false;
                continue;
            };
            // A list that grows while it is paged may repeat a round.
            if seen.insert(round_id) {
                let is_task = matches!(round_id, RoundId::Task(_));
                let epoch = match stated(&item["epoch"]) {
                    None if is_task => {
                        self.round_reply(round_id).await.and_then(|round| loosely(&round["task"]["epoch"]))
                    }
                    listed => listed.and_then(loosely),
                };
                all_placed &= epoch.is_some() || !is_task;
                agendas.entry(epoch).or_default().rounds.push((round_id, item));
            }
        }
        all_placed
    }

    async fn round_reply(&self, round_id: RoundId) -> Option<Value> {
        self.get("rounds", &format!("/v1/explorer/rounds/{round_id}")).await
    }
}
