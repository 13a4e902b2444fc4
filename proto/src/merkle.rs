//! The sorted-pair Merkle tree of claim batches and of Necter's reward roots.

use alloy_primitives::B256;

use crate::hash_parts;

pub struct Tree {
    /// From the sorted leaves up to the root.
    levels: Vec<Vec<B256>>,
}

impl Tree {
    pub fn new(leaves: impl IntoIterator<Item = B256>) -> Self {
        let mut level: Vec<B256> = leaves.into_iter().collect();
        level.sort_unstable();
        let mut levels = Vec::new();
        while level.len() > 1 {
            let above = level.chunks(2).map(|pair| root_from_proof(pair[0], &pair[1..])).collect();
            levels.push(std::mem::replace(&mut level, above));
        }
        levels.push(level);
        Self { levels }
    }

    /// Zero when there are no leaves.
    pub fn root(&self) -> B256 {
        self.levels.last().and_then(|top| top.first()).copied().unwrap_or_default()
    }

    /// The siblings of `leaf` from the bottom up, if it is in the tree.
    pub fn proof(&self, leaf: B256) -> Option<Vec<B256>> {
        let index = self.levels[0].binary_search(&leaf).ok()?;
        let siblings = self.levels.iter().enumerate().filter_map(|(height, level)| level.get((index >> height) ^ 1));
        Some(siblings.copied().collect())
    }
}

pub fn root_from_proof(leaf: B256, proof: &[B256]) -> B256 {
    proof.iter().fold(leaf, |node, &sibling| hash_parts(&[&node.min(sibling).0, &node.max(sibling).0]))
}
