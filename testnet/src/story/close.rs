//! Tells what a lie costs and what honest work earns.

use anyhow::{Context, Result};
use quorate::{api::Page, hub::CertifiedTable};
use quorate_rules::sealed::reputations::Reputations;

use super::line;
use crate::{
    Testnet,
    client::eventually,
    drive::{Driver, mine_in_place},
    hub::Slash,
};

/// A committee's rounds have a liar and earn rewards. Fallback rounds have neither.
pub async fn tell(net: &Testnet, driver: &Driver<'_>, epoch: u64, had_committees: bool) -> Result<()> {
    if !had_committees {
        return Ok(());
    }
    let proposed = async || {
        mine_in_place(&net.chain, &[]).await?;
        let slashes: Page<Slash> = net.hub.get("/v1/explorer/slashes").await?;
        slashes.items.into_iter().find_map(|slash| Some((slash.amount?, slash))).context("no slash is proposed")
    };
    let (amount, slash) = eventually(driver.patience, proposed).await?;
    line(
        "evidence",
        format!("the Hub verified it, and proposed a slash of {} for miner {}", amount.in_necta(), slash.node_id),
    );

    driver.next_epoch().await?.1?;
    driver.close(epoch).await?;
    let paid = driver.paid(epoch).await?;
    let certified: CertifiedTable =
        net.validators[0].get(&format!("/v1/reputations/{}/{epoch}", slash.project_id)).await?;
    let table: Reputations = serde_json::from_str(certified.table.get())?;
    let (units, gross, liars) = (paid.totals.units, paid.totals.gross.in_necta(), table.of(&slash.subscription_id));
    line("close", format!("epoch {epoch}: {units} units earn {gross}, and the liar's reputation falls to {liars}"));

    let settled = driver.await_settlement(epoch).await?;
    line("settled", format!("the vault checked the certificate in block {}", settled.blockNumber));
    driver.next_epoch().await?.1?;
    driver.close(epoch + 1).await?;
    net.chain.mine_at(settled.claimableAt.max(driver.now().await?)).await?;
    let best = paid.receipt.body.compute_units.iter().max_by_key(|row| row.units).context("nobody was paid")?;
    let claimed = driver.claim(epoch, best.miner).await?;
    line("", format!("an hour later, a miner claims {} with a Merkle proof", claimed.in_necta()));
    Ok(())
}
