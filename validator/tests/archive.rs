use std::sync::Arc;

use alloy_primitives::B256;
use quorate::archive::{Archive, epoch_of};
use quorate_proto::{
    sealed::{Document, Round, Submission, round::Route},
    to_bytes,
    wallet::Wallet,
};
use quorate_storage::{Db, tables};

fn round(seq: u32, function: &str) -> Round {
    let route = Some(Route::FallbackNonce(to_bytes([seq as u8; 16])));
    Round {
        seq,
        module_address: to_bytes(B256::ZERO),
        function: function.into(),
        gas_limit: 1,
        route,
        ..Round::default()
    }
}

fn submission(cursor: u64, rounds: Vec<Round>) -> Submission {
    Submission { cursor, project_id: to_bytes(B256::ZERO), epoch: 0, rounds }
}

#[test]
fn a_slot_keeps_its_first_well_formed_round_and_bad_rounds_cost_no_other() {
    let dir = tempfile::tempdir().unwrap();
    let archive = Archive(Arc::new(Db::open_or_create(dir.path(), tables::FORMAT).unwrap()));
    let store = |rounds| {
        let submission = submission(archive.next_cursor().unwrap(), rounds);
        let sealed = submission.seal(B256::ZERO, &Wallet::from_secret(B256::repeat_byte(1)).unwrap());
        let mut indexed = archive.index(&sealed, &submission, epoch_of(&submission).unwrap()).unwrap();
        archive.0.write(&mut indexed.changes).unwrap();
        (indexed.intake.seqs, indexed.dropped.len())
    };
    let malformed = [
        round(0, "not a name"),
        Round { gas_limit: u64::MAX, ..round(2, "f") },
        Round { issued_at: u64::MAX, ..round(3, "f") },
        Round { route: None, ..round(4, "f") },
        Round { module_address: to_bytes([1]), ..round(5, "f") },
    ];
    assert_eq!(
        store([&malformed[..], &[round(1, "first"), round(0, "first"), round(1, "second")]].concat()),
        (vec![0, 1], 6)
    );
    assert_eq!(store(vec![round(0, "second"), round(2, "first")]), (vec![2], 1));

    let listed = archive.newest_first(Some(B256::ZERO), None).map(|row| row.unwrap().1);
    let listed: Vec<_> = listed.map(|entry| (entry.slot.seq, entry.cursor, entry.index, entry.function)).collect();
    assert_eq!(listed, [(2, 1, 1, "first".into()), (1, 0, 5, "first".into()), (0, 0, 6, "first".into())]);
    assert!(epoch_of(&submission(0, vec![round(0, "f"); 1025])).is_err());
}
