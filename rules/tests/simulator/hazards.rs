//! Counts what really happened in a run, so that no fault or duty can drop out of a batch unnoticed.

macro_rules! hazards {
    ($($name:ident,)*) => {
        #[derive(Debug, Clone, Copy)]
        pub enum Hazard {
            $($name,)*
        }

        impl Hazard {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

hazards! {
    Loss,
    DelayPastAResend,
    Duplication,
    Partition,
    FailedRequest,
    EndpointDown,
    CrashBetweenActions,
    CrashBeforeLogSync,
    CrashBeforeSigning,
    CrashAfterStoring,
    CrashWhilePruning,
    Outage,
    LostLogWrite,
    LostStoreWrite,
    LostStore,
    Reorg,
    ReorgUnderASignature,
    LiarWithholds,
    LiarDissents,
    LiarEquivocates,
    LiarSignsBadly,
    LiarFloods,
    LiarSignsForAFew,
    LiarShowsACertificateToAFew,
    LiarForgesACertificate,
    HubProposesWrongly,
    HubProposesTwice,
    HubSkipsAProposal,
    HubSealsASubmissionTwice,
    HubReusesASlot,
    HubSkipsASlot,
    HubSealsACloseTwice,
    HubClosesAgain,
    HubLeavesARoundUnpaid,
    HubPaysWithoutACertificate,
    HubSkipsAClose,
    HubWithholds,
    DocumentFromAPeer,
    WrongCommittee,
    HonestValidatorsSplit,
    RefusedAsAConflict,
    RefusedByTheFloor,
    PrunedTheLog,
    PrunedACertificate,
    CertifiedASnapshot,
    CertifiedARound,
    CertifiedRewards,
    CertifiedATable,
    CertifiedAHandover,
    CertifiedACommittee,
    CertifiedByALaterSet,
    CaughtUp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hazards([u64; Hazard::ALL.len()]);

impl Default for Hazards {
    fn default() -> Self {
        Self([0; Hazard::ALL.len()])
    }
}

impl Hazards {
    pub fn met(&mut self, hazard: Hazard) {
        self.0[hazard as usize] += 1;
    }

    pub fn count(&self, hazard: Hazard) -> u64 {
        self.0[hazard as usize]
    }

    /// Adds one for each hazard that the run met.
    pub fn add_run(&mut self, run: &Self) {
        self.0.iter_mut().zip(run.0).for_each(|(runs, times)| *runs += times.min(1));
    }
}
