//! The figures of `docs/settlement.md`; `--nocapture` prints them.

use quorate_chain::settlement::{bindings::CertificateVerifier::*, claim_call};
use quorate_proto::Kind;

use crate::{anvil::*, handovers::remembered, world::*};

#[tokio::test]
async fn a_check_grows_slowly_with_the_set_and_a_further_claim_not_at_all() {
    let (chain, mut further) = (Anvil::start().await, Vec::new());
    for (n, limit) in [(4, 190_000), (16, 200_000), (100, 280_000), (191, 360_000)] {
        let validators = Validators::new(n);
        let verifier = chain.dev.deploy_verifier(NETWORK, &validators.set).await.unwrap();
        let deployment = chain.gas_used().await;
        let [a, b] = [1, 2].map(|number| claim(Kind::Round, GENESIS, number));
        let certificate = (&validators.certify(&[a, b])).try_into().unwrap();
        let verify = verifyCall { certificate };
        let (check, transaction) = chain.gas_of(verifier, &verify).await;
        let (remember, _) = chain.gas_of(verifier, &rememberCall { certificate: verify.certificate }).await;
        let (again, _) = chain.gas_of(verifier, &remembered(&validators.certify(&[b, a]))).await;
        println!("n = {n}: deploy {deployment}, verify {check} ({transaction}), remember {remember}, further {again}");
        assert!((150_000..limit).contains(&check), "{check}");
        further.push(again);
    }
    assert!(further.iter().all(|&gas| gas == further[0] && gas < 12_000), "{further:?}");
}

#[tokio::test]
async fn settling_only_hashes_the_rows() {
    let world = World::start(necta(1000)).await;
    let paying = |epoch, rows| world.paying(epoch, &vec![necta(1); rows], necta(2), necta(1));
    let settle = async |epoch, rows| world.chain.gas_of(world.vault, &world.settle_call(&paying(epoch, rows))).await;
    // The first also makes `reserved` non-zero.
    let (first, few, many) = (settle(EPOCH, 10).await, settle(EPOCH + 1, 10).await, settle(EPOCH + 2, 90).await);
    world.chain.pass(HOUR).await;
    let claim = world.chain.gas_of(world.vault, &claim_call(&paying(EPOCH, 10), miner(0)).unwrap()).await;
    println!("settle 10 rows {first:?}, again {few:?}, 90 rows {many:?}; claim {claim:?}");
    assert!(first.0 < 450_000 && many.0 - few.0 < 80 * 60, "{first:?} {few:?} {many:?}");
}
