//! Makes sealed rounds, and works out from how each was made what its certificate must say.

use std::collections::BTreeMap;

use alloy_primitives::{B256, B512, keccak256};
use bytes::Bytes;
use quorate_proto::{
    Version,
    sealed::{self, offer::Answer, round::Route},
    to_bytes,
};
use quorate_rules::{
    necter::{
        canon::Canonical,
        execution::ExecRound,
        finality::{Finality, Voter},
        keys::Nonce,
        receipt::{Effects, Receipt},
        roster::Roster,
        tally::Poll,
        task::Task,
        vote::Ballot,
    },
    sealed::{
        body::RoundBody,
        examine::{Case, Hearing},
        lease::answer_message,
        round::{Job, write_vote},
    },
};

use crate::{
    project::{MINERS, MODULE, PROJECT_ID, ROUND_SECS},
    signatures::Signatures,
};

const FUNCTION: &str = "score";
const GAS_LIMIT: u64 = 5000;
/// A task's input starts with one of these, which tells a simulated worker how long it takes.
pub const SLOW: &[u8] = b"slow";
pub const ENDLESS: &[u8] = b"endless";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plot {
    Clean,
    /// A backup with no lease votes for a wrong result, which leaves the round clean.
    UnleasedVote,
    /// So does a wrong vote whose signature fails.
    ForgedVote,
    UnanimousLie,
    Contested,
    Equivocation,
    TooFewVotes,
    Fallback,
    SlowFallback,
    EndlessFallback,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Conduct {
    Right,
    Wrong,
    Unleased,
    Forged,
    BothWays,
}

impl Plot {
    pub const FALLBACKS: [Self; 3] = [Self::Fallback, Self::SlowFallback, Self::EndlessFallback];
    pub const COMMITTEES: [Self; 7] = [
        Self::Clean,
        Self::UnleasedVote,
        Self::ForgedVote,
        Self::UnanimousLie,
        Self::Contested,
        Self::Equivocation,
        Self::TooFewVotes,
    ];

    /// By position. Nobody votes in a fallback round.
    fn conduct(self) -> &'static [Conduct] {
        use Conduct::*;
        match self {
            Self::Clean => &[Right; 4],
            Self::UnleasedVote => &[Right, Right, Right, Right, Unleased],
            Self::ForgedVote => &[Right, Forged, Right, Right],
            Self::UnanimousLie => &[Wrong; 4],
            Self::Contested => &[Right, Right, Wrong, Right],
            Self::Equivocation => &[BothWays, Right, Right, Right],
            Self::TooFewVotes => &[Right; 2],
            Self::Fallback | Self::SlowFallback | Self::EndlessFallback => &[],
        }
    }
}

/// The digests that a round may be certified with.
#[derive(Debug, Clone, Copy)]
pub enum Truth {
    /// No validator can execute it.
    Never,
    Executed(B256),
    /// Decided by the first block at or after `audit_time`.
    Drawn {
        task_hash: B256,
        audit_time: u64,
        audited: B256,
        spared: B256,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum Mark {
    Agreed,
    Missed,
    Invalid,
}

pub struct Script {
    pub receipt: Receipt,
    /// What examining the round must give, for runs that check no signature.
    pub case: Case,
    /// By each digest that the task may be certified with.
    pub endings: BTreeMap<B256, Ending>,
}

pub struct Ending {
    pub body: Bytes,
    /// How it marks each miner.
    pub marks: Vec<(usize, Mark)>,
}

pub struct Draft {
    pub plot: Plot,
    pub seq: u32,
    pub issued_at: u64,
    /// Makes this task unlike any other.
    pub salt: [u8; 16],
    pub signatures: Signatures,
}

fn true_receipt(input: &[u8]) -> Receipt {
    receipt(input, "right", 1200)
}

fn receipt(input: &[u8], output: &str, gas_used: u64) -> Receipt {
    Receipt::new(MODULE, FUNCTION, input, &Effects { success: true, gas_used, output: output.into(), events: vec![] })
}

fn case(input: &Bytes, hearing: Hearing) -> Case {
    let job = Job { module_address: MODULE, function: FUNCTION.into(), input: input.clone(), gas_limit: GAS_LIMIT };
    Case { job, hearing }
}

impl Draft {
    /// A committee round needs its epoch's `roster`.
    pub fn write(&self, roster: Option<&Roster>) -> (sealed::Round, Truth, Script) {
        let prefix = match self.plot {
            Plot::SlowFallback => SLOW,
            Plot::EndlessFallback => ENDLESS,
            _ => b"quick",
        };
        let input = Bytes::from([prefix, &self.salt].concat());
        let (route, truth, script) = match self.plot.conduct() {
            [] => self.fallback(&input),
            _ => self.committee(&input, roster.expect("a committee is drawn from a snapshot")),
        };
        let round = sealed::Round {
            seq: self.seq,
            module_address: to_bytes(MODULE),
            function: FUNCTION.into(),
            input,
            gas_limit: GAS_LIMIT,
            issued_at: self.issued_at,
            route: Some(route),
        };
        (round, truth, script)
    }

    fn fallback(&self, input: &Bytes) -> (Route, Truth, Script) {
        let round = ExecRound {
            function: FUNCTION.into(),
            gas_limit: GAS_LIMIT,
            input_hash: keccak256(input),
            issued_at: self.issued_at,
            module_address: MODULE,
            nonce: Nonce(self.salt.into()),
        };
        let receipt = true_receipt(input);
        let digest = keccak256([round.versioned().hash(), receipt.hash()].concat());
        let body = RoundBody::Fallback { receipt: receipt.clone(), round: round.clone() }.canonical().into();
        let (case, ending) = (case(input, Hearing::Fallback(round)), Ending { body, marks: vec![] });
        let truth = if self.plot == Plot::EndlessFallback { Truth::Never } else { Truth::Executed(digest) };
        (Route::FallbackNonce(to_bytes(self.salt)), truth, Script { receipt, case, endings: [(digest, ending)].into() })
    }

    fn committee(&self, input: &Bytes, roster: &Roster) -> (Route, Truth, Script) {
        let task = Task {
            consensus_hash: roster.snapshot.consensus_hash,
            epoch: roster.snapshot.epoch,
            function: FUNCTION.into(),
            gas_limit: GAS_LIMIT,
            input_hash: keccak256(input),
            issued_at: self.issued_at,
            module_address: MODULE,
            project_id: PROJECT_ID,
            seq: self.seq.into(),
            set_hash: roster.set_hash,
            v: Version,
        };
        let (right, wrong, round_id) = (true_receipt(input), receipt(input, "wrong", 1300), task.round_id());
        let (mut offers, mut votes, mut seated, mut counted) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (poll, right_hash) = (Poll::new(roster, &task).unwrap(), right.hash());
        for (position, &conduct) in (0..).zip(self.plot.conduct()) {
            let entry = poll.member(position).unwrap();
            let key = &MINERS.iter().find(|miner| miner.binding.node_key == entry.node_key).unwrap().key;
            // A close checks the signatures of those who strayed, so theirs are always real.
            let is_real = self.signatures == Signatures::Real || !matches!(conduct, Conduct::Right | Conduct::Unleased);
            let vote = |receipt: &Receipt| match is_real {
                true => Ballot::sign(key, &round_id, position, entry.payout_address, receipt.clone()),
                false => Ballot {
                    position,
                    public_key: entry.node_key,
                    payout_address: entry.payout_address,
                    receipt: receipt.clone(),
                    receipt_hash: if *receipt == right { right_hash } else { receipt.hash() },
                    signature: B512::ZERO,
                    round_signature: B512::ZERO,
                },
            };
            if conduct != Conduct::Unleased {
                let signature = is_real.then(|| key.sign(answer_message(&round_id, Answer::Accepted)));
                let (answer, signature) = (Answer::Accepted.into(), to_bytes(signature.unwrap_or_default()));
                offers.push(sealed::Offer { position, answer, signature, ..Default::default() });
            }
            let ballots = match conduct {
                Conduct::Right => vec![vote(&right)],
                Conduct::Wrong | Conduct::Unleased => vec![vote(&wrong)],
                Conduct::Forged => vec![Ballot { round_signature: vote(&right).round_signature, ..vote(&wrong) }],
                Conduct::BothWays => vec![vote(&right), vote(&wrong)],
            };
            votes.extend(ballots.iter().map(write_vote));
            counted.extend(ballots.into_iter().filter(|_| !matches!(conduct, Conduct::Unleased | Conduct::Forged)));
            seated.push((Voter { payout_address: entry.payout_address, public_key: entry.node_key }, conduct));
        }
        seated.sort_by_key(|(voter, _)| voter.public_key);
        let mut endings = BTreeMap::new();
        let mut end = |audited, receipt: &Receipt, side| {
            let finality = Finality {
                audited,
                epoch: task.epoch,
                gas_used: receipt.gas_used,
                project_id: PROJECT_ID,
                receipt_hash: receipt.hash(),
                round_id,
                set_hash: task.set_hash,
                v: Version,
                voters: seated.iter().filter(|(_, conduct)| *conduct == side).map(|(voter, _)| *voter).collect(),
            };
            let mark = |&(voter, conduct): &(Voter, Conduct)| {
                let miner = MINERS.iter().position(|miner| miner.binding.node_key == voter.public_key)?;
                match conduct {
                    _ if conduct == side => Some((miner, Mark::Agreed)),
                    Conduct::Unleased => None,
                    Conduct::Forged => Some((miner, Mark::Missed)),
                    _ => Some((miner, Mark::Invalid)),
                }
            };
            let body = finality.canonical();
            let digest = keccak256(&body);
            endings.insert(digest, Ending { body: body.into(), marks: seated.iter().filter_map(mark).collect() });
            digest
        };
        let (audited, deadline) = (end(true, &right, Conduct::Right), self.issued_at + ROUND_SECS);
        let drawn = |spared| Truth::Drawn { task_hash: task.hash(), audit_time: deadline + 1, audited, spared };
        let truth = match self.plot {
            Plot::Clean | Plot::UnleasedVote | Plot::ForgedVote => drawn(end(false, &right, Conduct::Right)),
            Plot::UnanimousLie => drawn(end(false, &wrong, Conduct::Wrong)),
            _ => Truth::Executed(audited),
        };
        let case = case(input, Hearing::Committee { task: task.clone(), tally: poll.tally(&counted), deadline });
        let script = Script { receipt: right, case, endings };
        let (consensus_hash, set_hash) = (to_bytes(task.consensus_hash), to_bytes(task.set_hash));
        (Route::Committee(sealed::Committee { consensus_hash, set_hash, offers, votes }), truth, script)
    }
}
