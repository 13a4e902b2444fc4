//! The registry's list of the best tickets so far.

use alloy_primitives::{Address, B256};

use super::Revert;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    pub operator: Address,
    pub owner: Option<Address>,
    pub score: B256,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Insertion {
    /// It took a free place.
    Added,
    Displaced(Address),
    /// The list is full of better tickets.
    Outscored,
    /// This operator of the same owner holds a better ticket.
    OwnerSeated(Address),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidates {
    seats: usize,
    capped: bool,
    list: Vec<Candidate>,
}

impl Candidates {
    pub fn new(seats: u32, capped: bool) -> Self {
        Self { seats: seats as usize, capped, list: Vec::new() }
    }

    /// In the contract's order, where a replacement takes the index of the one that it displaces.
    pub fn list(&self) -> &[Candidate] {
        &self.list
    }

    pub fn is_full(&self) -> bool {
        self.list.len() >= self.seats
    }

    /// By ascending address, so that an index is a party id. `None` while a seat is empty.
    pub fn committee(&self) -> Option<Vec<Candidate>> {
        let mut members = self.is_full().then(|| self.list.clone())?;
        members.sort_by_key(|member| member.operator);
        Some(members)
    }

    pub(super) fn check_owner(&self, owner: Option<Address>) -> Result<(), Revert> {
        if self.capped && owner.unwrap_or_default().is_zero() { Err(Revert::NodeNotEligible) } else { Ok(()) }
    }

    pub fn insert(&mut self, new: Candidate) -> Result<Insertion, Revert> {
        self.check_owner(new.owner)?;
        let capped = self.capped;
        // Only the capped rule breaks ties by address, which is what makes it independent of order.
        let key = |candidate: &Candidate| (candidate.score, capped.then_some(candidate.operator));
        let sibling = self.list.iter().position(|held| capped && held.owner == new.owner);
        if sibling.is_none() && !self.is_full() {
            self.list.push(new);
            return Ok(Insertion::Added);
        }
        // Reversed, since `max_by_key` gives the last of equals and the contract takes the first.
        let worst = || (0..self.list.len()).rev().max_by_key(|&index| key(&self.list[index]));
        Ok(match sibling.or_else(worst).map(|index| &mut self.list[index]) {
            Some(rival) if key(&new) < key(rival) => Insertion::Displaced(std::mem::replace(rival, new).operator),
            Some(rival) if sibling.is_some() => Insertion::OwnerSeated(rival.operator),
            _ => Insertion::Outscored,
        })
    }
}
