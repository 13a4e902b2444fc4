//! What one validator pays for each root, as its set grows.

use std::fs;

use bytes::Bytes;
use quorate_proto::{Attestation, Batch, ClaimKey, word};
use quorate_rules::quorum::{Action, Derived, Input, Quorum};

use crate::{
    chain::BLOCK_SECS,
    project::{FIRST_EPOCH, NETWORK_ID, beacon_time, start},
    referee::Note,
    rounds::Plot,
    signatures::Signatures,
    sim::{Sim, secs},
};

/// Nothing is sent twice, and nobody signs a root that the others do not.
#[test]
fn in_a_calm_epoch_each_of_100_validators_sends_one_attestation_for_each_root() {
    let mut sim = Sim::with(0, 100, 0, Signatures::Modelled);
    sim.skip_to(beacon_time(FIRST_EPOCH) + 32 * BLOCK_SECS);
    sim.calm();
    sim.skip_to(start(FIRST_EPOCH));
    sim.submit(&[Plot::Contested; 10]);
    sim.calm();
    sim.skip_to(start(FIRST_EPOCH + 1) + 120);
    sim.close(FIRST_EPOCH);
    sim.calm();
    sim.run_for(secs(10));
    let signatures = sim.referee.history.iter().filter(|(.., note)| matches!(note, Note::Signed(_))).count();
    assert_eq!((sim.node(0).disk.journal.len(), sim.published), (3, signatures));
    assert!(signatures <= 3 * 100);
}

#[test]
#[ignore = "it measures, and checks nothing new"]
fn of_one_root() {
    const ROOTS: u64 = 20;
    for n in [4, 100, 1000] {
        let sim = Sim::with(0, n, 0, Signatures::Real);
        let wire = |signer: u32, root| {
            let attestation = Attestation { signer, root, signature: sim.signature(signer, 0, root) };
            (
                attestation.signature,
                attestation.encode(NETWORK_ID, sim.set(0), sim.node(signer).keys.identity.node_key(), u64::MAX),
            )
        };
        let batch = |index| Batch::new(vec![ClaimKey::snapshot(word(0), index).claim(0, word(0))]).unwrap();
        let heard = |batch: &Batch| (1..n).map(|signer| wire(signer, batch.root()).1).collect::<Vec<_>>();
        let roots: Vec<_> = (0..ROOTS).map(batch).map(|batch| (heard(&batch), batch)).collect();

        let (mut quorum, before, mut certified) = (Quorum::new(NETWORK_ID, sim.sets[0].clone(), 0), cpu_nanos(), 0);
        for (heard, batch) in &roots {
            let mut actions = quorum.attest(0, vec![Derived { claim: batch.claims()[0], body: Bytes::new() }]);
            actions.extend(quorum.step(0, Input::Signed { root: batch.root(), signature: wire(0, batch.root()).0 }));
            for bytes in heard {
                actions.extend(
                    quorum.step(0, Input::Heard(Attestation::authenticate(bytes, NETWORK_ID, sim.set(0)).unwrap())),
                );
            }
            while let Some(action) = actions.pop() {
                match action {
                    Action::Check(check) => actions.extend(quorum.step(0, Input::Checked(check.run()))),
                    Action::Store { .. } => {
                        certified += 1;
                        actions.extend(quorum.on_certified(batch));
                    }
                    _ => {}
                }
            }
        }
        assert_eq!(certified, ROOTS);
        let (millis, bytes) = ((cpu_nanos() - before) as f64 / 1e6 / ROOTS as f64, roots[0].0.concat().len());
        println!("n = {n}: each root brings {} attestations, {bytes} bytes, and takes {millis:.1} ms of CPU", n - 1);
    }
}

fn cpu_nanos() -> u64 {
    fs::read_to_string("/proc/thread-self/schedstat").unwrap().split(' ').next().unwrap().parse().unwrap()
}
