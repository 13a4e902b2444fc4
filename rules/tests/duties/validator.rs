//! A lone validator whose actions nobody performs unless a test does.

use std::sync::Arc;

use alloy_primitives::{Address, B256};
use quorate_proto::{Identity, ValidatorSet, bls::SecretKey, word};
use quorate_rules::{
    Millis,
    blocks::Block,
    duties::{Action, Duties, Input, Intake, KnownSets, ProjectEpoch, Report, Resume, Settings},
    necter::registry::{ProjectVersion, Projects},
};

/// The epoch that the chain is in at first.
pub const NOW: u64 = 10_000;

pub fn epoch(epoch: u64) -> ProjectEpoch {
    ProjectEpoch { project_id: B256::ZERO, epoch }
}

pub struct Validator {
    pub duties: Duties,
    pub now: Millis,
    pub actions: Vec<Action>,
    projects: Arc<Projects>,
}

impl Validator {
    pub fn new(project_count: u64, resume: Resume) -> Self {
        let member = Identity::new(SecretKey::from_seed(&[1; 32]).unwrap()).member();
        let sets = vec![Arc::new(ValidatorSet::new(0, 0, vec![member.clone()]).unwrap())];
        let mut projects = Projects::default();
        for seq in 0..project_count {
            let (developer, consensus_hash, manifest_hash) = (Address::ZERO, B256::ZERO, B256::ZERO);
            let (project_id, epoch_secs, version, effective_epoch) = (word(seq), 3600, 1, 0);
            let first = ProjectVersion {
                seq,
                project_id,
                developer,
                epoch_secs,
                version,
                consensus_hash,
                manifest_hash,
                effective_epoch,
            };
            projects.apply(&first).unwrap();
        }
        let duties = Duties::new(B256::ZERO, &sets, member, Settings::default(), resume);
        let mut validator = Self { duties, now: 0, actions: Vec::new(), projects: projects.into() };
        validator.step(Input::Sets(KnownSets { sets, uncertified: vec![], until: u64::MAX })).head(NOW * 3600 + 600);
        validator
    }

    pub fn step(&mut self, input: Input) -> &mut Self {
        self.actions.extend(self.duties.step(self.now, input));
        self
    }

    pub fn head(&mut self, timestamp: u64) -> &mut Self {
        let head = Block { number: timestamp / 12, hash: B256::ZERO, timestamp };
        self.step(Input::Head { head, projects: self.projects.clone() })
    }

    pub fn wait(&mut self, span: Millis) -> &mut Self {
        self.now += span;
        self.step(Input::Tick)
    }

    pub fn take<T>(&mut self, pick: impl Fn(&Action) -> Option<T>) -> Vec<T> {
        let mut taken = Vec::new();
        self.actions.retain(|action| pick(action).map(|picked| taken.push(picked)).is_none());
        taken
    }

    pub fn reports(&mut self) -> Vec<Report> {
        self.take(|action| if let Action::Report(report) = action { Some(report.clone()) } else { None })
    }

    /// Answers each pull with a submission of this shape until no more is pulled, and says how many were.
    pub fn pull_all(&mut self, of: u64, rounds: u32, bytes: usize) -> usize {
        std::iter::from_fn(|| self.pull(of, rounds, bytes)).take(10_000).count()
    }

    /// Round numbers go on from one submission to the next. Gives the cursor, if one was being pulled.
    pub fn pull(&mut self, of: u64, rounds: u32, bytes: usize) -> Option<u64> {
        let cursor = self.take(|action| if let Action::Pull(cursor) = action { Some(*cursor) } else { None }).pop()?;
        let seqs = (0..rounds).map(|index| 1024 * cursor as u32 + index).collect();
        self.step(Input::Pulled(Ok(Some(Intake { cursor, epoch: epoch(of), seqs, bytes }))));
        Some(cursor)
    }
}
