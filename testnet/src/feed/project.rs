//! `quorate-testnet project`.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result, bail, ensure};
use quorate::{
    config::DEFAULT_LOG_RANGE,
    files::{open_or_stdin, read_json},
    founding::{Access, Payer, parse_address},
};
use quorate_chain::{Account, Follower, MemoryEvents, contracts::NectaToken, settlement::Vault};
use quorate_rules::necter::{
    amount::Amount, canon::Canonical, consensus::Consensus, manifest::SignedManifest, registry::ProjectVersion,
};
use quorate_runtime::{MAX_HBC_BYTES, Module};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{hub_of, parse_amount, print_json};
use crate::{
    client::Api,
    developer::{Developer, Draft},
    sample,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the sample's manifest, to start one from
    Sample,
    /// Register a project or publish its next version, with a funded vault; run it again to finish or to top up
    Publish(Box<Publish>),
}

#[derive(clap::Args)]
pub struct Publish {
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    payer: Payer,
    /// With the wallet's address, it gives the project its id
    #[arg(long, default_value = sample::SLUG)]
    slug: String,
    /// The worker module [default: the sample, which counts primes]
    #[arg(long, value_name = "FILE.hbc", requires = "manifest")]
    module: Option<PathBuf>,
    /// `{consensus, listing, scheduling}`, as `project sample` prints it [default: the sample's]
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Send the vault tokens until it has this many unreserved
    #[arg(long, value_name = "TOKENS", value_parser = parse_amount, default_value = "0")]
    fund: U256,
    /// Who may veto a new vault's settlements [default: Staking's treasury]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    arbiter: Option<Address>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ManifestFile {
    consensus: Value,
    listing: Option<Value>,
    scheduling: Option<Value>,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Sample => print_json(&sample::draft(Address::ZERO)?),
            Self::Publish(publish) => publish.run().await,
        }
    }
}

impl Publish {
    async fn run(self) -> Result<()> {
        let (network, rpc) = self.access.connect().await?;
        let module = self.module.as_deref().map_or_else(sample::module, read_module)?;
        let (mut draft, wallet, hub) = (self.draft(&module, network.token)?, self.payer.unlock()?, hub_of(&network)?);
        let account = Account::open(&rpc, wallet.clone(), self.payer.fees.wei()).await?;
        let mut developer = Developer { network: &network, wallet, account, slug: &self.slug };
        let (project_id, events) = (developer.project_id()?, Arc::new(MemoryEvents::default()));
        let mut follower = Follower::with_endpoints(vec![rpc.clone()], (&network).into(), DEFAULT_LOG_RANGE, events)?;
        follower.sync().await?;
        let versions = follower.projects().get(&project_id).map(|project| project.versions.clone()).unwrap_or_default();
        let epoch_secs = draft.consensus.work.epoch_secs.secs();
        if let Some(first) = versions.first().filter(|first| first.epoch_secs != epoch_secs) {
            bail!(
                "the project's epochs last {} s for good\nfix: keep `epoch_secs`, or use a new --slug",
                first.epoch_secs
            );
        }

        // Nothing is paid for until the Hub is seen to take the module.
        hub.post_bytes::<Value>("/v1/modules", module.to_hbc()).await?;
        if draft.consensus.economics.vault.is_zero() {
            draft.consensus.economics.vault = match versions.last() {
                Some(last) => vault_of(&hub, last).await?,
                None => {
                    let verifier = network.verifier.context("the network file names no `verifier` for a vault")?;
                    let vault = developer.deploy_vault(verifier, self.arbiter, &draft.consensus).await;
                    vault.context("cannot deploy the vault")?
                }
            };
        }
        let (vault, token) = (draft.consensus.economics.vault, draft.consensus.economics.reward_token);
        let terms = Vault::new(&rpc, vault).terms().await.with_context(|| format!("{vault} is not a RewardVault"))?;
        ensure!(
            (terms.projectId, terms.token, u64::from(terms.epochSecs)) == (project_id, token, epoch_secs),
            "the vault {vault} is for another project, reward token or epoch length\nfix: use a new --slug"
        );
        let after = |before: &[ProjectVersion]| {
            developer.sign(draft.clone(), before.last().map(|last| (last.version, last.manifest_hash)))
        };
        let (as_last, as_next) = (after(&versions[..versions.len().saturating_sub(1)])?, after(&versions)?);
        let unchanged = versions.last().filter(|last| last.manifest_hash == as_last.manifest_hash);
        let signed = if unchanged.is_some() { as_last } else { as_next };
        // The Hub has it first, so that the chain never pins a manifest that nobody holds.
        hub.post::<Value>("/v1/projects", &signed).await?;
        let first_epoch = match unchanged {
            Some(last) => last.effective_epoch,
            None => developer.publish(&signed).await.context("cannot publish the version")?,
        };
        let held = Vault::new(&rpc, vault).unreserved().await?;
        if held < self.fund {
            let transfer = NectaToken::transferCall { to: vault, value: self.fund - held };
            developer
                .account
                .call(token, &transfer)
                .await
                .context("the project is published, but its vault is not funded")?;
        }
        print_json(&json!({
            "project_id": project_id,
            "version": signed.manifest.version,
            "first_epoch": first_epoch,
            "starts_at": first_epoch.saturating_mul(epoch_secs),
            "vault": vault,
            "unreserved": Amount(held.max(self.fund)),
        }))
    }

    /// The worker is always `module`, and a reward token of zero is the network's.
    fn draft(&self, module: &Module, token: Address) -> Result<Draft> {
        let Some(path) = &self.manifest else { return sample::draft(token) };
        let file: ManifestFile = read_json("the manifest", path)?;
        let consensus = Consensus::from_json(&file.consensus);
        let mut consensus = consensus.with_context(|| format!("the manifest {} is not valid", path.display()))?;
        if let Some(missing) = consensus.work.functions.iter().find(|name| !module.functions().contains(name)) {
            bail!("the module has no function `{missing}`; it has {}", module.functions().join(", "));
        }
        consensus.modules.worker = module.address();
        if consensus.economics.reward_token.is_zero() {
            consensus.economics.reward_token = token;
        }
        let plain = Draft::named(&self.slug, consensus);
        let (listing, scheduling) =
            (file.listing.unwrap_or(plain.listing), file.scheduling.unwrap_or(plain.scheduling));
        Ok(Draft { consensus: plain.consensus, listing, scheduling })
    }
}

/// The Hub is not trusted for it: the chain has the hash.
async fn vault_of(hub: &Api, version: &ProjectVersion) -> Result<Address> {
    let signed = hub.get::<SignedManifest>(&format!("/v1/nodes/manifests/{}", version.consensus_hash)).await.ok();
    let consensus =
        signed.map(|signed| signed.manifest.consensus).filter(|known| known.hash() == version.consensus_hash);
    let lost = "the Hub does not serve the last version's manifest\nfix: name the project's `vault` in --manifest";
    Ok(consensus.context(lost)?.economics.vault)
}

fn read_module(path: &Path) -> Result<Module> {
    let mut file = Vec::new();
    open_or_stdin("the module", path)?.take(MAX_HBC_BYTES as u64 + 1).read_to_end(&mut file)?;
    Module::from_hbc(&file).with_context(|| format!("the module {} is not valid", path.display()))
}
