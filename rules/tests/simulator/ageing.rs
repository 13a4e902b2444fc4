//! The duties' memory over thousands of epochs.

use crate::{
    chain::BLOCK_SECS,
    liar::Lie,
    project::{FIRST_EPOCH, beacon_time, of_epoch, start},
    rounds::Plot,
    signatures::Signatures,
    sim::{Sim, secs},
};

#[test]
fn the_duties_hold_no_more_after_2000_epochs_than_after_600() {
    let [young, old] = [600, 2000].map(heap_after);
    println!("the duties hold {young} bytes after 600 epochs, and {old} after 2000");
    assert!(old < young + young / 50 && old < 2 << 20, "{young} bytes grew to {old}");
}

/// Of one validator, with a silent member in its set, an early handover, and in each epoch a round that the Hub seals
/// twice, which may never be certified.
fn heap_after(epochs: u64) -> i64 {
    let mut sim = Sim::with(0, 4, 0, Signatures::Modelled);
    sim.tick = 250;
    sim.corrupt(3, Lie::Silence);
    for epoch in FIRST_EPOCH..FIRST_EPOCH + epochs {
        if epoch == FIRST_EPOCH + 10 {
            sim.announce(sim.members(), start(epoch + 1));
        }
        sim.skip_to(beacon_time(epoch) + 32 * BLOCK_SECS);
        sim.run_for(secs(3));
        sim.skip_to(start(epoch) + 120);
        if epoch > FIRST_EPOCH {
            sim.close(epoch - 1);
        }
        sim.submit(&[Plot::Fallback; 2]);
        sim.submit_as(&[Plot::Fallback], 2, |_| 0);
        sim.run_for(secs(3));
    }
    let closed =
        (FIRST_EPOCH..FIRST_EPOCH + epochs).filter(|&epoch| sim.node(0).disk.holds(of_epoch(epoch).reputation_key()));
    assert!(closed.count() as u64 > epochs - 10);
    // What the duties share with the simulator is freed by whichever goes last.
    let process = sim.node_mut(0).process.take();
    drop(sim);
    -allocation_counter::measure(|| drop(process)).bytes_current
}
