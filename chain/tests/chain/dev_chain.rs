//! What the testnet relies on when it drives anvil.

use crate::anvil::*;

#[tokio::test]
async fn time_passes_only_as_told() {
    let chain = Anvil::start().await;
    let start = chain.head().await;
    assert_eq!(start.timestamp, GENESIS + 12);
    chain.dev.mine(10, 7).await.unwrap();
    assert_eq!(chain.head().await.timestamp, start.timestamp + 70);
    chain.pass(DAY).await;
    let end = chain.mine(3).await;
    assert_eq!((end.number, end.timestamp), (start.number + 14, start.timestamp + 70 + DAY + 36));
}

#[tokio::test]
async fn a_hundred_bonds_fit_in_one_block() {
    let chain = Anvil::start().await;
    chain.bond(0..100).await;
    assert_eq!(synced_nodes(&mut chain.follower()).await, Vec::from_iter(0..100));
}
