//! A fresh anvil with the contracts and one project on it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};

use alloy_primitives::{Address, B256, Bytes, U256, hex, keccak256};
use alloy_sol_types::SolCall;
use quorate_chain::contracts::{CountedEvents, NectaToken, Staking};
use quorate_chain::dev::{Contracts, DevChain, Intent, NewProject};
use quorate_chain::{Deployment, EventStore, Follower, MemoryEvents, Rpc};
use quorate_proto::wallet::Wallet;
use quorate_rules::blocks::Block;
use quorate_rules::necter::project::{project_id, subscription_id};
use serde_json::{Value, json};
use url::Url;

pub const CHAIN_ID: u64 = 31337;
pub const HOUR: u64 = 3600;
pub const DAY: u64 = 24 * HOUR;
/// A UTC midnight.
pub const GENESIS: u64 = 20_000 * DAY;
pub const OPERATOR: Address = DevChain::OPERATOR;
pub const DEVELOPER: Address = Address::repeat_byte(0xde);
pub const STRANGER: Address = Address::repeat_byte(0x57);
/// The project's minimum bond, in NECTA.
pub const MINIMUM: u64 = 10;

static BINARY: LazyLock<String> = LazyLock::new(|| {
    // Relative to the package, where cargo runs tests. A path fixed at build time could be of another checkout that
    // shares the target folder.
    let script = "../scripts/anvil.sh";
    let output = Command::new("bash").arg(script).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "scripts/anvil.sh failed");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
});

pub fn necta(whole: u64) -> U256 {
    U256::from(whole) * U256::from(10u64.pow(18))
}

pub fn word(number: u64) -> B256 {
    U256::from(number).into()
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Anvil {
    _process: Process,
    pub url: Url,
    pub rpc: Rpc,
    pub dev: DevChain,
    pub contracts: Contracts,
    pub project_id: B256,
    /// Holds a million NECTA.
    pub miner: Wallet,
}

impl Anvil {
    pub async fn start() -> Self {
        let arguments = format!("--port 0 --no-mining --prune-history 128 --accounts 1 --timestamp {GENESIS}");
        let child = Command::new(&*BINARY).args(arguments.split(' ')).stdout(Stdio::piped()).spawn().unwrap();
        let mut process = Process(child);
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let address = lines.find_map(|line| line.strip_prefix("Listening on ").map(str::to_owned)).unwrap();
        // anvil logs every request, and would block on a full pipe.
        std::thread::spawn(move || lines.for_each(drop));

        let url = Url::parse(&format!("http://{address}")).unwrap();
        let rpc = Rpc::new(&url).unwrap();
        let dev = DevChain::new(rpc.clone());
        let contracts = dev.deploy().await.unwrap();
        let miner = Wallet::from_secret(word(1)).unwrap();
        let project_id = project_id(DEVELOPER, "sample").unwrap();
        let anvil = Self { _process: process, url, rpc, dev, contracts, project_id, miner };
        let minted = anvil.dev.mint(&contracts, anvil.miner.address(), necta(1_000_000)).await.unwrap();
        anvil.settle(&[anvil.register("sample").await, minted]).await;
        anvil
    }

    /// Queues a project with epochs and a dispute window of an hour.
    pub async fn register(&self, slug: &str) -> B256 {
        let project = NewProject {
            slug,
            consensus_hash: word(0xc1),
            manifest_hash: word(0xa1),
            epoch_secs: 3600,
            min_collateral: necta(MINIMUM),
            dispute_window_secs: 3600,
        };
        self.dev.register_project(&self.contracts, DEVELOPER, &project).await.unwrap()
    }

    pub async fn head(&self) -> Block {
        self.rpc.head().await.unwrap()
    }

    /// Mines one block, `secs` after the last.
    pub async fn pass(&self, secs: u64) -> Block {
        self.dev.mine_at(self.head().await.timestamp + secs).await.unwrap();
        self.head().await
    }

    pub async fn mine(&self, blocks: u64) -> Block {
        self.dev.mine(blocks, 12).await.unwrap();
        self.head().await
    }

    /// Mines one block, in which `transactions` must succeed.
    pub async fn settle(&self, transactions: &[B256]) -> Block {
        let block = self.pass(12).await;
        self.dev.confirm(transactions).await.unwrap();
        block
    }

    pub async fn run(&self, from: Address, to: Address, call: &impl SolCall) -> Block {
        self.settle(&[self.dev.send_as(from, to, call).await.unwrap()]).await
    }

    /// Queues an intent of the miner.
    pub async fn relay(&self, intent: Intent) -> B256 {
        self.dev.relay(&self.contracts, &self.miner, intent).await.unwrap()
    }

    pub fn bond_intent(&self, node: u64, whole_necta: u64) -> Intent {
        Intent::Bond { project_id: self.project_id, node_key: word(node), amount: necta(whole_necta) }
    }

    /// Bonds the minimum for each of `nodes`, in one block.
    pub async fn bond(&self, nodes: impl IntoIterator<Item = u64>) -> Block {
        let mut transactions = Vec::new();
        for node in nodes {
            transactions.push(self.relay(self.bond_intent(node, MINIMUM)).await);
        }
        self.settle(&transactions).await
    }

    pub fn subscription_id(&self, node: u64) -> B256 {
        subscription_id(self.project_id, self.miner.address(), word(node))
    }

    pub async fn subscription(&self, id: B256) -> Staking::subscriptionsReturn {
        self.rpc.call(self.contracts.staking, &Staking::subscriptionsCall { subscriptionId: id }).await.unwrap()
    }

    pub async fn balance(&self, account: Address) -> U256 {
        self.rpc.call(self.contracts.token, &NectaToken::balanceOfCall { account }).await.unwrap()
    }

    pub async fn event_count(&self, contract: Address) -> u64 {
        self.rpc.call(contract, &CountedEvents::eventCountCall {}).await.unwrap()
    }

    /// Asserts that, at the head, the call reverts with the custom error of this signature.
    pub async fn refuses(&self, from: Address, to: Address, call: &impl SolCall, error: &str) {
        self.refuses_data(from, to, call.abi_encode(), error).await;
    }

    pub async fn refuses_data(&self, from: Address, to: Address, data: Vec<u8>, error: &str) {
        let call = json!({"from": from, "to": to, "data": Bytes::from(data)});
        let outcome = self.rpc.request::<_, Bytes>("eth_call", (call, "latest")).await;
        let selector = hex::encode_prefixed(&keccak256(error)[..4]);
        assert!(outcome.as_ref().is_err_and(|e| e.to_string().contains(&selector)), "not {error}, but {outcome:?}");
    }

    /// Removes the last `blocks` blocks with their transactions.
    pub async fn roll_back(&self, blocks: u64) {
        self.rpc.request::<_, Value>("anvil_rollback", [blocks]).await.unwrap();
    }

    pub fn deployment(&self) -> Deployment {
        self.contracts.deployment(CHAIN_ID)
    }

    pub fn follower(&self) -> Follower {
        self.follower_via(&self.url, Arc::new(MemoryEvents::default()))
    }

    pub fn follower_via(&self, url: &Url, store: Arc<dyn EventStore>) -> Follower {
        Follower::new(std::slice::from_ref(url), self.deployment(), 10_000, store).unwrap()
    }
}

/// Syncs, and lists the bonded nodes at the head.
pub async fn synced_nodes(follower: &mut Follower) -> Vec<u64> {
    let head = follower.sync().await.unwrap();
    nodes_at(follower, head).await
}

pub async fn nodes_at(follower: &mut Follower, block: Block) -> Vec<u64> {
    let ledger = follower.ledger_at(block).await.unwrap();
    let mut nodes: Vec<u64> = ledger.iter().map(|(_, bond)| U256::from_be_bytes(bond.node_key.0).to()).collect();
    nodes.sort_unstable();
    nodes
}
