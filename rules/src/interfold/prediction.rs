//! The committee that forms if everyone sends its best ticket. The registry accepts any ticket in range, so falling
//! short of this is an operator's loss, never a difference.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Candidate, Candidates, Entrant, Search, Sortition, Ticket, operator::Shortlist};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conduct {
    SentBest,
    SentWorse,
    SentNothing,
    /// It sent nothing, and was not meant to.
    NotShortlisted,
    /// It sent a ticket, but holds more than the budget could search.
    NotChecked,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prediction {
    /// For each entrant of the pool: its best ticket, unless that is past the budget, and what it did.
    pub entrants: Vec<(Option<Ticket>, Conduct)>,
    /// `None` unless every best ticket is known.
    pub candidates: Option<Candidates>,
}

impl Prediction {
    /// `None` while there is no seed.
    pub fn new(sortition: &Sortition, search: Search) -> Option<Self> {
        let pool = &sortition.pool.entrants;
        let best = search.best_tickets(sortition.draw()?, pool);
        let is_complete = best.iter().all(Option::is_some);
        let shortlist = is_complete.then(|| Shortlist::new(pool, &best, (&sortition.terms).into()));
        let listed: Option<BTreeSet<_>> =
            shortlist.map(|list| list.ranked.iter().map(|(operator, _)| *operator).collect());
        let mut candidates = Candidates::new(sortition.terms.threshold.seats, sortition.terms.capped);
        let mut entrants = Vec::new();
        for (&Entrant { operator, owner, .. }, best) in pool.iter().zip(best) {
            if let Some(Ticket { score, .. }) = best {
                // One that the registry would refuse takes no seat here either.
                _ = candidates.insert(Candidate { operator, owner, score });
            }
            let conduct = match (sortition.submission_of(operator), best) {
                (None, _) if listed.as_ref().is_some_and(|listed| !listed.contains(&operator)) => {
                    Conduct::NotShortlisted
                }
                (None, _) => Conduct::SentNothing,
                (Some(_), None) => Conduct::NotChecked,
                (Some(sent), Some(best)) if sent.ticket == best.number => Conduct::SentBest,
                (Some(_), Some(_)) => Conduct::SentWorse,
            };
            entrants.push((best, conduct));
        }
        Some(Self { entrants, candidates: is_complete.then_some(candidates) })
    }

    pub fn everyone_sent_best(&self) -> bool {
        self.entrants.iter().all(|(_, conduct)| *conduct == Conduct::SentBest)
    }
}
