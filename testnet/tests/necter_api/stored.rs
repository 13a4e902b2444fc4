//! A real database of made-up rounds behind the real read routes, with no network. The benchmark of pages uses it too.

use std::{collections::HashMap, sync::Arc};

use alloy_primitives::{Address, B256, keccak256};
use anyhow::{Result, bail};
use parking_lot::Mutex;
use quorate::{
    api::{
        explorer::{self, AttestedSnapshot, Explorer, Progress},
        listings::{Keeper, Listings},
        rounds::Proofs,
    },
    archive::{Archive, RoundEntry},
    hub::CertifiedTable,
};
use quorate_chain::{Chronicle, Rpc};
use quorate_proto::{
    Certificate, Identity, Lineage, Network, ValidatorSet, Version,
    bls::SecretKey,
    sealed::{self, Document, Submission, round::Route},
    to_bytes,
    wallet::Wallet,
};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{
        binding::Binding,
        canon::Canonical,
        consensus::Consensus,
        finality::{Finality, Voter},
        keys::{Endorsement, Purpose},
        registry::{ProjectVersion, Projects},
        rewards::{RewardReceipt, Rewards},
        round_id::RoundId,
    },
    sealed::{body::RoundBody, examine::CertifiedEpoch, round::RoundState},
};
use quorate_runtime::Module;
use quorate_storage::{Db, tables};
use quorate_testnet::{client::Api, sample};
use serde_json::json;
use tokio::sync::watch;

pub const PROJECTS: [B256; 2] = [B256::repeat_byte(1), B256::repeat_byte(2)];
const FIRST_EPOCH: u64 = 500_000;

pub struct Stored {
    network: Network,
    archive: Archive,
    projects: Arc<Projects>,
    identity: Identity,
    consensus: Consensus,
    pub now: u64,
    /// Without an entry here, the round in each tenth slot has failed and the others are finalized.
    pub states: Mutex<HashMap<RoundId, RoundState>>,
    _dir: tempfile::TempDir,
}

impl Stored {
    /// The projects take turns, each with one submission an epoch. Each project runs its own module.
    pub fn new(submissions: u64, rounds_in_each: u32) -> Result<Self> {
        let (dir, identity, mut projects) = (
            tempfile::tempdir()?,
            Identity::new(SecretKey::from_seed(&[7; 32]).expect("a long enough seed")),
            Projects::default(),
        );
        let (archive, zero) = (Archive(Arc::new(Db::open_or_create(dir.path(), tables::FORMAT)?)), Address::ZERO);
        for (seq, project_id) in (0..).zip(PROJECTS) {
            let (consensus_hash, manifest_hash, effective_epoch) = (B256::ZERO, B256::ZERO, FIRST_EPOCH);
            let (developer, epoch_secs, version) = (zero, 3600, 1);
            projects.apply(&ProjectVersion {
                seq,
                project_id,
                developer,
                epoch_secs,
                version,
                consensus_hash,
                manifest_hash,
                effective_epoch,
            })?;
        }
        let sealer = Wallet::from_secret(B256::repeat_byte(1)).expect("a valid key");
        for cursor in 0..submissions {
            let epoch = ProjectEpoch { project_id: PROJECTS[cursor as usize % 2], epoch: FIRST_EPOCH + cursor / 2 };
            let hash = || to_bytes(epoch.project_id);
            let round = |seq| sealed::Round {
                seq,
                module_address: hash(),
                function: "count_primes".into(),
                gas_limit: 1,
                issued_at: epoch.epoch * 3600 + u64::from(seq) * 3600 / u64::from(rounds_in_each),
                route: Some(Route::Committee(sealed::Committee {
                    consensus_hash: hash(),
                    set_hash: hash(),
                    ..Default::default()
                })),
                ..Default::default()
            };
            let submission = Submission {
                cursor,
                project_id: hash(),
                epoch: epoch.epoch,
                rounds: (0..rounds_in_each).map(round).collect(),
            };
            archive.0.write(&mut archive.index(&submission.seal(B256::ZERO, &sealer), &submission, epoch)?.changes)?;
        }
        let network = json!({
            "v": 1, "name": "stored", "chain_id": 1, "token": zero, "staking": zero, "project_registry": zero,
            "validator_registry": zero, "first_block": 0, "peers": [], "hub": {"url": "http://localhost", "address": zero},
            "validators": ValidatorSet::new(0, 0, vec![identity.member()])?,
        });
        Ok(Self {
            network: serde_json::from_value(network)?,
            consensus: sample::consensus(&sample::module()?, zero)?,
            now: (FIRST_EPOCH + submissions / 2) * 3600,
            projects: projects.into(),
            states: Mutex::default(),
            archive,
            identity,
            _dir: dir,
        })
    }

    /// As a process that starts on this database: it lists all that it can, and serves.
    pub async fn start(self: &Arc<Self>) -> Result<(Api, impl FnMut() -> Result<()> + use<>)> {
        let (this, listings) = (self.clone(), Arc::new(Listings::new(self.archive.0.clone())));
        let (router, mut keeper) =
            (explorer::routes("", listings.clone()).with_state(self.clone()), Keeper::resume(&**self, &listings)?);
        let mut catch_up = move || {
            while keeper.step(&*this, &listings, this.now)? {}
            Ok(())
        };
        catch_up()?;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let api = Api::new(&format!("http://{}", listener.local_addr()?))?;
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok((api, catch_up))
    }
}

impl Explorer for Stored {
    fn network(&self) -> &Network {
        &self.network
    }

    fn lineage(&self) -> Arc<Lineage> {
        Lineage::from(&self.network).into()
    }

    fn archive(&self) -> &Archive {
        &self.archive
    }

    fn head(&self) -> Option<Block> {
        Some(Block { timestamp: self.now, ..Block::default() })
    }

    fn projects(&self) -> Arc<Projects> {
        self.projects.clone()
    }

    fn progress(&self, RoundEntry { round_id, slot, .. }: &RoundEntry) -> Result<Progress> {
        let usual = if slot.seq % 10 == 0 { RoundState::Failed } else { RoundState::Finalized };
        Ok(match self.states.lock().get(round_id).copied().unwrap_or(usual) {
            RoundState::Finalized => Progress::Final(RoundBody::Committee(Finality {
                audited: false,
                epoch: slot.epoch,
                gas_used: 1,
                project_id: slot.project_id,
                receipt_hash: keccak256(slot.key().subject),
                round_id: *round_id,
                set_hash: slot.project_id,
                v: Version,
                voters: vec![Voter { payout_address: Address::ZERO, public_key: B256::ZERO }; 5],
            })),
            open => Progress::Open(open),
        })
    }

    fn reward_receipt(
        &self,
        ProjectEpoch { project_id, epoch }: ProjectEpoch,
    ) -> Result<Option<(RewardReceipt, Option<Certificate>)>> {
        let body = Rewards::new(1, project_id, epoch, &self.consensus, &[]);
        let attestations = vec![Endorsement::sign(self.identity.node_key(), Purpose::Reward, body.hash())];
        Ok((epoch < self.now / 3600).then(|| (RewardReceipt { receipt_hash: body.hash(), body, attestations }, None)))
    }

    fn is_well(&self) -> bool {
        true
    }

    fn changes(&self) -> watch::Receiver<()> {
        watch::channel(()).1
    }

    async fn chronicle(&self) -> Result<Chronicle> {
        bail!("there is no chain")
    }

    fn endpoints(&self) -> Result<Vec<Rpc>> {
        Ok(Vec::new())
    }

    fn attested(&self, _: ProjectEpoch) -> Result<Option<AttestedSnapshot>> {
        Ok(None)
    }

    async fn certified_epoch(&self, _: ProjectEpoch) -> Result<Option<Arc<CertifiedEpoch>>> {
        Ok(None)
    }

    fn binding(&self, _: B256) -> Result<Option<Binding>> {
        Ok(None)
    }

    async fn is_paused(&self, _: ProjectEpoch, _: B256) -> Result<bool> {
        Ok(false)
    }

    fn reputation_table(&self, _: ProjectEpoch) -> Result<Option<CertifiedTable>> {
        Ok(None)
    }

    fn proofs(&self, _: &RoundEntry) -> Result<Proofs> {
        Ok(Proofs::default())
    }

    async fn module(&self, _: B256) -> Result<Option<Arc<Module>>> {
        Ok(None)
    }
}
