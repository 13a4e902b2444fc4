use alloy_primitives::{U64, U256};
use quorate_chain::settlement::Vault;
use quorate_rules::necter::leader::leaders;
use quorate_testnet::drive::{Planned, mine_in_place};

use crate::harness::{A_WHILE, Net, step, until};

#[tokio::test(flavor = "multi_thread")]
async fn the_turn_passes_a_leader_that_is_down_and_one_with_no_ether_and_nothing_is_paid_twice() {
    let net = Net::up().await;
    let driver = net.still_driver();
    let epoch = step(&driver, &[]).await;
    driver.await_rounds(&driver.run_tasks(&Planned::mix(2, 0)).await.unwrap()).await.unwrap();
    let mut wallets = Vec::new();
    for validator in 0..4 {
        wallets.push(net.status(validator).await.unwrap().settlement.unwrap().wallet);
    }
    // The close comes 270 s after the epoch, in attempt 1.
    let set = &net.network.validators;
    let order: Vec<_> =
        leaders(&set.node_keys(), net.project, epoch).map(|key| set.index_of(&key).unwrap() as usize).take(4).collect();
    let (down, broke, payer) = (order[1], order[2], order[3]);
    net.stop(&format!("validator-{down}")).unwrap();
    net.chain.set_ether(wallets[broke], U256::ZERO).await.unwrap();
    step(&driver, &[]).await;
    let paid = driver.paid(epoch).await.unwrap();
    let vault = Vault::new(net.chain.rpc(), paid.receipt.body.vault_address);
    let free = vault.unreserved().await.unwrap();
    let sent = async || {
        let mut nonces = Vec::new();
        for wallet in &wallets {
            nonces.push(
                net.chain
                    .rpc()
                    .request::<_, U64>("eth_getTransactionCount", (*wallet, "pending"))
                    .await
                    .unwrap()
                    .to::<u64>(),
            );
        }
        nonces
    };
    tokio::time::sleep(A_WHILE).await;
    assert_eq!(sent().await, [0; 4]);

    let attempt = |number: u64| (epoch + 1) * 3600 + 120 + number * 120;
    net.chain.mine_at(attempt(2)).await.unwrap();
    let address = wallets[broke].to_string().to_lowercase();
    let problem = async || anyhow::Ok(net.status(broke).await?.settlement.and_then(|settlement| settlement.problem));
    until(async || Ok(problem().await?.is_some_and(|problem| problem.to_lowercase().contains(&address)))).await;
    assert_eq!(net.status(broke).await.unwrap().not_ready, [""; 0]);

    net.chain.mine_at(attempt(3)).await.unwrap();
    assert_eq!(driver.await_settlement(epoch).await.unwrap().root, paid.merkle_root);
    net.start(&format!("validator-{down}")).await.unwrap();
    net.chain.set_ether(wallets[broke], U256::from(u128::MAX)).await.unwrap();
    for later in 4..8 {
        net.chain.mine_at(attempt(later)).await.unwrap();
        tokio::time::sleep(A_WHILE / 6).await;
    }
    for validator in 0..4 {
        until(async || {
            mine_in_place(&net.chain, &[]).await?;
            Ok(net.metric(validator, r#"quorate_settlements_total{result="done"}"#).await? > 0
                && net.status(validator).await?.settlement.unwrap().open == 0)
        })
        .await;
    }
    assert_eq!(sent().await, [0, 1, 2, 3].map(|validator| u64::from(validator == payer)));
    assert_eq!(free - vault.unreserved().await.unwrap(), paid.totals.gross.0);
}
