//! Performs the actions that take time, against the modelled endpoint, Hub, peers and workers.

use quorate_proto::ClaimKey;
use quorate_rules::{
    Millis,
    duties::{Action, Input, Setback},
    necter::{epoch::EpochLength, receipt::Receipt},
    quorum,
    sealed::{
        close::Obstacle,
        examine::{Hearing, Verdict, examine},
        round::{Job, SealedRound},
    },
};
use rand::RngExt;

use crate::{
    events::Event,
    hazards::Hazard,
    project::{PROJECT_ID, of_epoch},
    rounds::{ENDLESS, SLOW},
    signatures::Signatures,
    sim::{Sim, secs},
    store::Entry,
};

pub const SLOW_TASK: Millis = secs(12);
pub const WORKER_DEADLINE: Millis = secs(15);
const REQUEST_TIMEOUT: Millis = secs(10);
/// How long the Hub holds a pull for a document that it has yet to seal.
const LONG_POLL: Millis = secs(20);

impl Sim {
    pub fn duration_of(&mut self, me: u32, action: &Action) -> Millis {
        match action {
            Action::Execute { job, .. } if job.input.starts_with(ENDLESS) => WORKER_DEADLINE,
            Action::Execute { job, .. } if job.input.starts_with(SLOW) => SLOW_TASK,
            Action::CatchUp(peer) if !self.serves_certificates(*peer, me) => REQUEST_TIMEOUT,
            _ => self.rng.random_range(1..=self.weather.longest_work),
        }
    }

    pub fn perform(&mut self, me: u32, action: Action) {
        let answer = match action {
            Action::Locate(query) => {
                let life = self.node(me).life;
                self.send_head(me);
                let result = match self.node(me).endpoint_down {
                    true => Err("the endpoint is down".into()),
                    false => self.service().map(|()| self.chain.locate(query.time)),
                };
                // At once, since no later head may overtake it.
                return self.feed_in_life(me, life, Input::Located { query, result });
            }
            Action::Build { epoch, block, .. } => {
                Input::Built { epoch, block, result: self.service().and_then(|()| self.build(me, epoch, block)) }
            }
            Action::Pull(_) | Action::PullClose(_) => return self.pull(me, action, self.now + LONG_POLL),
            Action::Close { cursor, .. } => Input::Closed {
                cursor,
                result: self.service().map_err(Obstacle::Lacking).and_then(|()| self.derive_close(me, cursor)),
            },
            Action::Examine { cursor, seqs, epoch_length } => {
                let result = self.service().map(|()| self.examine(me, cursor, &seqs, epoch_length));
                Input::Examined { cursor, result }
            }
            Action::Execute { key, job } => Input::Executed { key, result: self.execute(me, key, &job) },
            Action::Confirm(e3_ids) => {
                Input::Confirmed(e3_ids.into_iter().map(|id| (id, self.confirm(me, id))).collect())
            }
            Action::CatchUp(peer) => {
                if self.service().is_ok() && self.can_reach(me, peer) && self.serves_certificates(peer, me) {
                    self.catch_up(me, peer);
                }
                Input::CaughtUp(peer)
            }
            Action::Quorum(set_id, quorum::Action::Sign(batch)) => return self.sign(me, set_id, batch),
            Action::Quorum(set_id, quorum::Action::Check(check)) => {
                Input::Quorum(set_id, quorum::Input::Checked(self.signatures.check(&check)))
            }
            Action::Quorum(_, quorum::Action::Store { certified, bodies }) => {
                self.store(me, &Entry::new(certified, bodies));
                return;
            }
            Action::Quorum(set_id, quorum::Action::AskClaims { peer, root }) => {
                let asked = self.number_of(set_id, peer);
                let batch = match &self.node(asked).process {
                    Some(process) => process.duties.signed_batch(&root),
                    None => self.overheard.get(&root).map(|overheard| &overheard.batch),
                };
                let Some(batch) = batch.cloned().filter(|_| self.can_reach(me, asked) && self.service().is_ok()) else {
                    return;
                };
                Input::Quorum(set_id, quorum::Input::PeerClaims { peer, batch })
            }
            instant => unreachable!("{instant:?} is performed when it is given"),
        };
        self.answer(me, answer);
    }

    /// Ends the pulls that have waited long enough, or whose documents the Hub now shows.
    pub fn end_polls(&mut self, me: u32) {
        let Some(process) = &self.node(me).process else { return };
        let is_over = |(until, action): &(Millis, Action)| *until <= self.now || self.hub.shows(me, action);
        if let Some(index) = process.polls.iter().position(is_over) {
            let (until, action) = self.process(me).unwrap().polls.swap_remove(index);
            self.pull(me, action, until);
            self.end_polls(me);
        }
    }

    /// How many actions that `matches` have been given and are yet to be performed.
    pub fn under_way(&self, matches: fn(&Action) -> bool) -> usize {
        self.events.iter().filter(|event| matches!(event, Event::Perform { action, .. } if matches(action))).count()
    }

    pub fn service(&mut self) -> Result<(), String> {
        if self.meets(self.weather.errors, Hazard::FailedRequest) { Err("no answer".into()) } else { Ok(()) }
    }

    fn serves_certificates(&self, peer: u32, asker: u32) -> bool {
        !self.node(peer).is_liar || self.liars[&peer].serves_certificates(peer, asker)
    }

    fn pull(&mut self, me: u32, action: Action, until: Millis) {
        let (service, is_shown) = (self.service(), self.hub.shows(me, &action));
        if self.hub.has(&action) && !is_shown {
            self.hazards.met(Hazard::HubWithholds);
        }
        if service.is_ok() && !is_shown && self.now < until {
            return self.process(me).unwrap().polls.push((until, action));
        }
        // While the Hub gives no answer, a peer is asked.
        let peer = Some(self.rng.random_range(self.members())).filter(|&peer| self.can_reach(me, peer));
        let peer = peer.filter(|_| service.is_err()).map(|peer| &self.nodes[peer as usize].disk);
        let from_hub = service.is_ok() && is_shown;
        let (answer, is_found) = match action {
            Action::Pull(cursor) => {
                let copy = peer.and_then(|disk| disk.submissions.get(&cursor));
                let sealed = from_hub.then(|| self.hub.submission(cursor, me)).or(copy).cloned();
                let intake = sealed.map(|sealed| self.node_mut(me).disk.take_in(sealed));
                let is_found = intake.is_some();
                (Input::Pulled(if is_found { Ok(intake) } else { service.map(|()| None) }), is_found)
            }
            Action::PullClose(cursor) => {
                let copy = peer.and_then(|disk| disk.closes.get(&cursor));
                let sealed = from_hub.then(|| self.hub.close(cursor, me)).or(copy).cloned();
                let notice = sealed.map(|sealed| self.node_mut(me).disk.take_in_close(sealed));
                let is_found = notice.is_some();
                (Input::PulledClose(if is_found { Ok(notice) } else { service.map(|()| None) }), is_found)
            }
            other => unreachable!("{other:?} is no pull"),
        };
        if is_found && !from_hub {
            self.hazards.met(Hazard::DocumentFromAPeer);
        }
        self.answer(me, answer);
    }

    fn examine(&self, me: u32, cursor: u64, seqs: &[u32], epoch_length: EpochLength) -> Vec<(u32, Verdict)> {
        let disk = &self.node(me).disk;
        let submission = &disk.submissions[&cursor];
        let (epoch, snapshot) = (submission.epoch, self.certified_epoch(me, submission.epoch));
        let verdict = |round: &quorate_proto::sealed::Round| {
            let case = &self.hub.scripts[&round.input].case;
            match self.signatures {
                _ if disk.holds(of_epoch(epoch).slot(round.seq).key()) => Verdict::Certified,
                Signatures::Real => {
                    examine(&[SealedRound::read(PROJECT_ID, epoch, round).unwrap()], epoch_length, snapshot).remove(0)
                }
                _ if snapshot.is_none() && matches!(case.hearing, Hearing::Committee { .. }) => Verdict::NeedsSnapshot,
                Signatures::Modelled => Verdict::Valid(case.clone().into()),
            }
        };
        let wanted = submission.rounds.iter().filter(|round| seqs.contains(&round.seq));
        wanted.map(|round| (round.seq, verdict(round))).collect()
    }

    fn execute(&mut self, me: u32, key: ClaimKey, job: &Job) -> Result<Receipt, Setback> {
        if job.input.starts_with(ENDLESS) {
            return Err(Setback::Final("killed at the deadline".into()));
        }
        // A worker crashes on a task once at most, so that every task which ends can be certified.
        self.service().map(|()| self.hub.scripts[&job.input].receipt.clone()).map_err(|problem| {
            let is_first = self.process(me).unwrap().crashed_tasks.insert(key);
            if is_first { Setback::Crashed(problem) } else { Setback::Unavailable(problem) }
        })
    }
}
