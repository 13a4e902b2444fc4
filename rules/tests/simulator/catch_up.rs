//! Stores certificates, whether a validator counted them itself or pulled them from a peer.

use std::rc::Rc;

use quorate_rules::{duties::Input, sealed::body::is_body_of};

use crate::{hazards::Hazard, liar::Lie, signatures::Signatures, sim::Sim, store::Entry};

impl Sim {
    /// Says whether the validator is still running.
    pub fn store(&mut self, me: u32, entry: &Rc<Entry>) -> bool {
        self.judge_certificate(me, entry);
        self.node_mut(me).disk.store(entry);
        let crashes = self.crashes_now(me, Hazard::CrashAfterStoring);
        if !crashes {
            self.answer(me, Input::Certified(entry.certified.batch.clone()));
        }
        !crashes
    }

    /// Reads the peer's journal up to the first entry that does not hold.
    pub fn catch_up(&mut self, me: u32, peer: u32) {
        let lie = self.liars.get(&peer).copied();
        let from = self.node(me).disk.read_to.get(&peer).copied().unwrap_or(0);
        let unread = self.node(peer).disk.journal.range(from..).map(|(&place, entry)| (place, entry.clone()));
        let mut read_to = from;
        for (place, entry) in unread.collect::<Vec<_>>() {
            let disk = &self.node(me).disk;
            let is_news =
                !disk.roots.contains_key(&entry.certified.batch.root()) && !entry.is_pruned_at(disk.horizon());
            if lie == Some(Lie::Forgery) && is_news {
                self.hazards.met(Hazard::LiarForgesACertificate);
            }
            if is_news && !(self.is_sound(me, &entry) && self.store(me, &entry)) {
                return;
            }
            if is_news {
                self.hazards.met(if lie.is_some() { Hazard::LiarShowsACertificateToAFew } else { Hazard::CaughtUp });
            }
            read_to = place + 1;
        }
        if read_to > from {
            self.node_mut(me).disk.write().put(|store| &mut store.read_to, peer, read_to);
        }
    }

    fn is_sound(&self, me: u32, entry: &Entry) -> bool {
        let mut bodies = entry.certified.batch.claims().iter().zip(&entry.bodies);
        self.signatures.is_certified(&self.seatings[self.node(me).known_sets - 1].lineage, &entry.certified)
            && bodies.all(|(claim, body)| match self.signatures {
                Signatures::Real => is_body_of(claim, body),
                // A set's body is read with all its proofs of possession.
                Signatures::Modelled => self.referee.body(claim) == Some(body),
            })
    }
}
