//! Stores slashes with their evidence. A Hub adds those that it is sent, and a validator those that are on chain.

use alloy_primitives::B256;
use quorate_rules::necter::evidence::Evidence;
use quorate_storage::{
    Changes, Order, StoreError,
    tables::{LISTING_MARKS, SLASH_EVIDENCE, SLASHES},
};

use super::{
    Batch, Listings,
    shelf::{Class, Row},
};
use crate::{
    api::{
        events::{Event, EventType},
        slashes::{Slash, SlashStatus},
    },
    records::{get_json, json},
};

const NEXT_SLASH: &str = "slashes";

fn class(slash: &Slash) -> Class {
    Class { project_id: slash.project_id, tag: slash.status as u8, ..Class::default() }
}

impl Listings {
    pub fn slash(&self, evidence_hash: B256) -> Result<Option<Slash>, StoreError> {
        Ok(self.numbered_slash(evidence_hash)?.map(|(_, slash)| slash))
    }

    pub fn slash_evidence(&self, evidence_hash: B256) -> Result<Option<Evidence>, StoreError> {
        get_json(&self.db, SLASH_EVIDENCE, evidence_hash)
    }

    /// Newest first.
    pub fn slashes_matching(
        &self,
        project_id: Option<B256>,
        status: Option<SlashStatus>,
        from: Option<&[u8]>,
    ) -> impl Iterator<Item = Row<Slash>> + use<'_> {
        let is_wanted = |class: &Class| class.is_of(project_id, None) && status.is_none_or(|is| is as u8 == class.tag);
        self.slashes.stored(is_wanted, from, Order::Descending)
    }

    /// On disk, together with `changes`, when this returns.
    pub fn add_slash(&self, slash: &Slash, evidence: &Evidence, mut changes: Changes) -> Result<(), StoreError> {
        let _numbering = self.numbering.lock();
        let number: u64 = get_json(&self.db, LISTING_MARKS, NEXT_SLASH)?.unwrap_or(0);
        changes.put(LISTING_MARKS, NEXT_SLASH, json(&(number + 1)));
        self.put_slash(&mut changes, number, slash);
        self.db.write_synced(changes.put(SLASH_EVIDENCE, slash.evidence_hash, json(evidence)))
    }

    /// Does nothing for one that is unchanged or was never added.
    pub fn update_slash(&self, slash: &Slash, now: u64) -> Result<(), StoreError> {
        let Some((number, before)) = self.numbered_slash(slash.evidence_hash)?.filter(|(_, old)| old != slash) else {
            return Ok(());
        };
        let mut batch = Batch::default();
        self.slashes.delete(&mut batch.changes, class(&before), &number.to_be_bytes());
        self.put_slash(&mut batch.changes, number, slash);
        if slash.status == SlashStatus::Executed && before.status != slash.status {
            batch.events.push(Event {
                round_id: Some(slash.round_id),
                node_id: Some(slash.node_id.clone()),
                subscription_id: Some(slash.subscription_id),
                ..Event::new(EventType::SlashExecuted, slash.project_id, now)
            });
        }
        self.commit(batch)
    }

    fn numbered_slash(&self, evidence_hash: B256) -> Result<Option<(u64, Slash)>, StoreError> {
        get_json(&self.db, SLASHES, evidence_hash)
    }

    fn put_slash(&self, changes: &mut Changes, number: u64, slash: &Slash) {
        self.slashes.put(changes, class(slash), &number.to_be_bytes(), slash);
        changes.put(SLASHES, slash.evidence_hash, json(&(number, slash)));
    }
}
