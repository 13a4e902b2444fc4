//! Who the members are, and what each has in hand.

use std::{collections::HashMap, sync::Arc};

use libp2p::{PeerId, identity};
use quorate_limits::Allowance;
use quorate_proto::ed25519::PublicKey;
use tokio::sync::Semaphore;

use crate::limits;

/// `None` if the key is not a point on the curve.
pub fn peer_id(key: &PublicKey) -> Option<PeerId> {
    let key = identity::ed25519::PublicKey::try_from_bytes(key.as_slice()).ok()?;
    Some(identity::PublicKey::from(key).to_peer_id())
}

/// Those who may connect.
#[derive(Default)]
pub(crate) struct Peers {
    pub ids: HashMap<u32, PeerId>,
    pub members: HashMap<PeerId, Member>,
    /// How much more of each author's gossip we forward.
    pub forwarding: HashMap<PublicKey, Allowance>,
}

pub(crate) struct Member {
    pub number: u32,
    pub our_requests: Arc<Semaphore>,
    pub its_requests: Arc<Semaphore>,
}

impl Peers {
    /// Returns those who are members no longer.
    pub fn admit(&mut self, admitted: &[(u32, PublicKey)]) -> HashMap<PeerId, Member> {
        let mut before = std::mem::take(self);
        for &(number, key) in admitted {
            let Some(id) = peer_id(&key) else { continue };
            let member = before.members.remove(&id).unwrap_or_else(|| Member {
                number,
                our_requests: Semaphore::new(limits::REQUESTS_TO_PEER).into(),
                its_requests: Semaphore::new(limits::REQUESTS_FROM_PEER).into(),
            });
            self.ids.insert(number, id);
            self.members.insert(id, Member { number, ..member });
            self.forwarding.insert(key, before.forwarding.remove(&key).unwrap_or_default());
        }
        before.members
    }
}
