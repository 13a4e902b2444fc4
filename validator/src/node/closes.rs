//! Fetches the Hub's closes, and gathers what each needs: its submissions, their certificates and the last table.

use alloy_primitives::B256;
use anyhow::Result;
use quorate_proto::{
    Malformed,
    evidence::DocumentKind,
    field,
    sealed::{Close, Document},
};
use quorate_rules::{
    duties::{Notice, ProjectEpoch},
    sealed::{
        close::{Closed, Closing, Obstacle},
        reputations::Reputations,
    },
};
use quorate_storage::tables::OPEN_CLOSES;
use tokio::task::block_in_place;

use super::Node;
use crate::records::{from_json, json};

const CLOSE: DocumentKind = DocumentKind::Close;

impl Node {
    pub(super) async fn pull_close(&self, cursor: u64) -> Result<Option<Notice>> {
        let hub = self.hub()?;
        let open = |sealed: &_| match hub.open::<Close>(sealed)? {
            close if close.cursor == cursor => Ok((epoch_of(&close)?, close)),
            close => Err(Malformed(format!("close {} where {cursor} was due", close.cursor))),
        };
        let Some((sealed, (epoch, close))) = self.pull_numbered(CLOSE, cursor, open).await? else { return Ok(None) };
        let mut notice = Notice { cursor, epoch, next_submission: close.next_submission, unpaid: close.unpaid };
        if let Some(first) = self.archive.first_close(epoch)? {
            self.accuse_hub(CLOSE, self.archive.seals().numbered(CLOSE, first)?, sealed.clone())?;
            notice.unpaid.clear();
        }
        let mut changes = self.archive.index_close(&sealed, cursor, epoch)?;
        self.db.write(changes.put(OPEN_CLOSES, cursor.to_be_bytes(), json(&notice)))?;
        Ok(Some(notice))
    }

    pub(super) async fn close(&self, cursor: u64, consensus_hash: B256) -> Result<Closed, Obstacle> {
        let derived = self.derive_close(cursor, consensus_hash).await;
        derived.map_err(|error| error.downcast().unwrap_or_else(|other| Obstacle::Lacking(self.explain(other))))
    }

    /// The certified table of that epoch, or the empty one for `None`.
    pub(super) fn reputations(&self, project_id: B256, epoch: Option<u64>) -> Result<Reputations> {
        let Some(epoch) = epoch else { return Ok(Reputations::default()) };
        let lacking = || Obstacle::Lacking(format!("the reputation table of epoch {epoch} has no certificate here"));
        let table = self.certificates.certified_body(ProjectEpoch { project_id, epoch }.reputation_key())?;
        let table = table.ok_or_else(lacking)?;
        Ok(block_in_place(|| from_json(&table))?)
    }

    /// Which table is the newest is the Hub's word, so this only says what we know against it.
    pub(super) fn passed_over(&self, epoch: ProjectEpoch, back: u64, named: Option<u64>) -> Result<Option<String>> {
        let Some(newest) = epoch.epoch.checked_sub(back).filter(|&newest| named != Some(newest)) else {
            return Ok(None);
        };
        let held = self.certificates.claim(ProjectEpoch { epoch: newest, ..epoch }.reputation_key())?;
        Ok(held.map(|_| format!("passes over the certified reputation table of epoch {newest}")))
    }

    async fn derive_close(&self, cursor: u64, consensus_hash: B256) -> Result<Closed> {
        let close = Close::reopen(&self.archive.seals().numbered(CLOSE, cursor)?)?;
        let epoch = epoch_of(&close)?;
        if self.archive.first_close(epoch)? != Some(cursor) {
            return Err(Obstacle::Invalid("the epoch has been closed before".into()).into());
        }
        let held = [self.certificates.claim(epoch.rewards_key())?, self.certificates.claim(epoch.reputation_key())?];
        let held: Vec<_> = held.into_iter().flatten().collect();
        if held.len() == 2 {
            return Ok(Closed::default());
        }
        Closing::new(&close)?;
        let table = self.reputations(epoch.project_id, close.reputation_epoch)?;
        let consensus = self.consensus(consensus_hash).await?;
        if self.duties.lock().projects().get(&epoch.project_id).map(|p| p.epoch_length)
            != Some(consensus.work.epoch_secs)
        {
            return Err(Obstacle::Invalid(super::snapshot::EPOCH_LENGTHS_DIFFER.into()).into());
        }
        let closing = self.count_close(&close, None).await?;
        let mut closed = block_in_place(|| closing.finish(self.network.chain_id, &consensus, table)).without(&held)?;
        closed.remarks.extend(self.passed_over(epoch, 1, close.reputation_epoch)?);
        Ok(closed)
    }

    pub async fn count_close(&self, close: &Close, followed: Option<B256>) -> Result<Closing> {
        let (mut closing, snapshot) = (Closing::new(close)?, self.certified_epoch(epoch_of(close)?).await?);
        closing.followed = followed;
        let certified =
            |key| anyhow::Ok(self.certificates.certified_body(key)?.map(|body| from_json(&body)).transpose()?);
        for hash in close.submission_hashes().map_err(Obstacle::from)? {
            let submission = self.require_submission(hash).await?;
            block_in_place(|| closing.add(&submission, snapshot.as_deref(), certified))?;
        }
        Ok(closing)
    }

    pub fn sealed_close(&self, epoch: ProjectEpoch) -> Result<Option<Close>> {
        let Some(cursor) = self.archive.first_close(epoch)? else { return Ok(None) };
        Ok(Some(Close::reopen(&self.archive.seals().numbered(CLOSE, cursor)?)?))
    }

    pub fn has_pulled_all_of(&self, epoch: ProjectEpoch) -> Result<bool> {
        let pulled = self.archive.next_cursor()?;
        Ok(self.sealed_close(epoch)?.is_some_and(|close| close.next_submission <= pulled))
    }
}

fn epoch_of(close: &Close) -> Result<ProjectEpoch, Malformed> {
    Ok(ProjectEpoch { project_id: field("project_id", &close.project_id)?, epoch: close.epoch })
}
