//! Forgets old batches, with all that hangs on them.

use quorate_proto::{Batch, Claim};

use super::{Certificates, Lane, body_key, root_and_rest};
use crate::{
    Changes, Order, StoreError,
    db::counter,
    tables::{BATCHES, BODIES, CLAIMS, ENDORSEMENTS, JOURNAL, OUTBOX},
};

impl Certificates {
    /// The claims of the batches that hold nothing from `horizon` on.
    pub fn before(&self, horizon: u64) -> impl Iterator<Item = Result<Vec<Claim>, StoreError>> {
        self.expired(horizon).map(|row| Ok(row?.1.claims().into()))
    }

    /// Deletes those batches, unless `keeps` takes one of their claims, and what `lanes` still owe for them. Gives the
    /// number of claims that went.
    pub fn prune(&self, horizon: u64, lanes: &[Lane], keeps: impl Fn(&Claim) -> bool) -> Result<usize, StoreError> {
        let (mut changes, mut pruned) = (Changes::default(), 0);
        for row in self.expired(horizon) {
            let (place, batch) = row?;
            if batch.claims().iter().any(&keeps) {
                continue;
            }
            for claim in batch.claims() {
                changes.delete(CLAIMS, claim.key().to_bytes()).delete(BODIES, body_key(claim));
                for row in self.db.scan(ENDORSEMENTS, claim.digest.as_slice(), None, Order::Ascending) {
                    changes.delete(ENDORSEMENTS, [claim.digest.as_slice(), &row?.0].concat());
                }
            }
            for lane in lanes {
                self.db.delete_before(OUTBOX, &[&[lane.0], place.as_slice()].concat(), &[u8::MAX; 5])?;
            }
            self.db.write_if_large(changes.delete(BATCHES, batch.root()).delete(JOURNAL, place))?;
            pruned += batch.claims().len();
        }
        self.db.write(&mut changes).map(|()| pruned)
    }

    /// The journal is not in the order of time, since a validator that returns stores new certificates first.
    fn expired(&self, horizon: u64) -> impl Iterator<Item = Result<(Vec<u8>, Batch), StoreError>> {
        let read = move |(place, entry): (Vec<u8>, Vec<u8>)| {
            let (root, at) = root_and_rest(&entry)?;
            Ok(if counter(at)? < horizon { self.batch(root)?.map(|stored| (place, stored.batch)) } else { None })
        };
        self.db.scan(JOURNAL, &[], None, Order::Ascending).filter_map(move |row| row.and_then(read).transpose())
    }
}
