//! The sorted-pair tree, and batches of claims.

use alloy_primitives::{B256, keccak256};
use quorate_proto::{
    Batch, MAX_BATCH_CLAIMS,
    merkle::{Tree, root_from_proof},
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::validators::claim;

/// From the top down: the left subtree is the largest full one that leaves something over.
fn recursive_root(sorted: &[B256]) -> B256 {
    if let [leaf] = sorted {
        return *leaf;
    }
    let (left, right) = sorted.split_at(sorted.len().next_power_of_two() / 2);
    let mut pair = [recursive_root(left), recursive_root(right)];
    pair.sort();
    keccak256(pair.concat())
}

#[test]
fn every_leaf_and_no_other_is_proven_whatever_the_size_and_order() {
    for size in 1..70 {
        let mut rng = StdRng::seed_from_u64(size);
        let mut leaves: Vec<_> = (0..size).map(|_| B256::new(rng.random())).collect();
        leaves.sort();
        let root = recursive_root(&leaves);
        leaves.shuffle(&mut rng);
        let (tree, stranger) = (Tree::new(leaves.clone()), B256::new(rng.random()));
        assert_eq!((tree.root(), tree.proof(stranger)), (root, None), "size {size}");
        for leaf in leaves {
            let proof = tree.proof(leaf).unwrap();
            assert_eq!(root_from_proof(leaf, &proof), root, "size {size}");
            assert_ne!(root_from_proof(stranger, &proof), root, "size {size}");
        }
    }
}

#[test]
fn an_empty_tree_has_the_zero_root_which_proves_nothing() {
    assert_eq!((Tree::new([]).root(), Tree::new([]).proof(B256::ZERO)), (B256::ZERO, None));
}

#[test]
fn a_batch_is_bounded_and_well_formed_on_the_wire() {
    let claims = |count: usize| (0..count as u64).map(claim).collect::<Vec<_>>();
    assert_eq!((Batch::new(claims(0)), Batch::new(claims(MAX_BATCH_CLAIMS + 1))), (None, None));
    let full = Batch::new(claims(MAX_BATCH_CLAIMS)).unwrap();
    let wire = full.to_wire();
    assert_eq!(Batch::from_wire(&wire), Ok(full));

    let (mut unknown_kind, mut short_digest) = (wire[0].clone(), wire[0].clone());
    unknown_kind.kind = 256 + 2;
    short_digest.digest.truncate(31);
    for refused in [vec![], [&wire[..], &wire[..1]].concat(), vec![unknown_kind], vec![short_digest]] {
        assert!(Batch::from_wire(&refused).is_err());
    }
}
