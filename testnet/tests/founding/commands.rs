//! `quorate network` and `quorate set` off the guide's path: interrupted, mistyped, and given wrong files.

use alloy_primitives::{Address, B256, U64, keccak256};
use anyhow::ensure;
use quorate::{
    files::{read_json, write_json},
    founding::Card,
};
use quorate_chain::{Account, announce, contracts::Staking};
use quorate_proto::{Identity, Network, ValidatorSet, bls::SecretKey};
use quorate_testnet::keys;
use serde_json::{Value, from_value, json};

use crate::stage::{Party, Stage, assert_says, until};

const SLASHER: Address = Address::repeat_byte(0x51);
const DEPLOY: &str = "quorate network deploy --name net --wallet $WALLET --owner $OWNER \
                      --slasher 0x5151515151515151515151515151515151515151";
const CREATE: &str = "quorate network create --deployment deployment.json --hub-url http://hub.example.org \
                      --hub-address 0x5252525252525252525252525252525252525252";

/// Writes `0.json` to `5.json`.
pub fn write_cards(party: &Party) {
    for index in 0..6 {
        let member = Identity::new(SecretKey::from_seed(&[index; 32]).unwrap()).member();
        let address = format!("node-{index}.example.org:7071").parse().unwrap();
        let card = Card::new(&format!("node-{index}"), &member, None, &address).unwrap();
        write_json(&party.dir.join(format!("{index}.json")), &card).unwrap();
    }
}

async fn founded(stage: &Stage) -> (Party, Network) {
    let party = stage.deployer().await.0;
    write_cards(&party);
    party.run(&format!("{DEPLOY} [0-3].json; {CREATE} [0-3].json")).await;
    let network = read_json("the network file", &party.dir.join("network.json")).unwrap();
    (party, network)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deployment_that_is_killed_at_each_step_sends_nothing_twice_and_keeps_no_role() {
    let stage = Stage::new().await;
    let ((party, deployer), owner, rpc) = (stage.deployer().await, Address::repeat_byte(0x11), stage.chain.rpc());
    let (party, deploy) = (party.with("OWNER", owner), format!("{DEPLOY} [0-3].json"));
    write_cards(&party);
    let count =
        async |tag| rpc.request::<_, U64>("eth_getTransactionCount", (deployer, tag)).await.unwrap().to::<u64>();
    rpc.request::<_, Value>("evm_setAutomine", [false]).await.unwrap();
    // Five contracts, and three roles that are each granted and given up.
    for nonce in 0..11 {
        let killed = party.start(&deploy);
        until(async || {
            ensure!(count("pending").await > nonce, "nothing is sent");
            Ok(())
        })
        .await;
        drop(killed);
        party.refuses(&format!("{CREATE} [0-3].json"), 2, "the deployment is unfinished").await;
        // Every other transaction is still in the pool when the next run meets it.
        let next = (nonce % 2 == 0).then(|| party.start(&deploy));
        if let Some(next) = &next {
            until(async || next.has_said("sending")).await;
        }
        stage.chain.mine(1, 12).await.unwrap();
    }
    party.run(&deploy).await;
    assert!(!party.run(&deploy).await.contains("sending"));
    assert_eq!(count("pending").await, 11);

    assert_says(
        &party.run(&format!("{CREATE} [0-3].json; quorate network check")).await,
        &format!("announced by {owner}"),
    );
    let staking = read_json::<Network>("the network file", &party.dir.join("network.json")).unwrap().staking;
    for (role, holder) in
        [(keccak256("SLASHER_ROLE"), SLASHER), (keccak256("ARBITER_ROLE"), owner), (B256::ZERO, owner)]
    {
        for (account, expected) in [(holder, true), (deployer, false)] {
            assert_eq!(rpc.call(staking, &Staking::hasRoleCall { role, account }).await.unwrap(), expected);
        }
    }
    party.refuses(&deploy.replace("name net", "name other"), 2, "was begun with name \"net\", not \"other\"").await;
    party.refuses("quorate set propose --wallet $WALLET [0-4].json", 1, &format!("only {owner} announces")).await;
    party.refuses(&format!("{DEPLOY} --out other.json --token $OWNER"), 2, "has no token contract").await;
    party.refuses(&format!("{DEPLOY} --arbiter 0xF39Fd6e51aad88F6F4ce6aB8827279cffFb92266"), 2, "checksum").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_fingerprint_and_the_checks_notice_all_but_where_to_dial() {
    let stage = Stage::new().await;
    let (party, network) = founded(&stage).await;
    party.run(&format!("{CREATE} --out again.json 3.json 1.json 0.json 2.json; cmp network.json again.json")).await;
    party.refuses(&format!("{CREATE} [0-4].json"), 2, "built from other cards").await;
    party.refuses(&format!("{CREATE} [0-3].json 2.json"), 2, "have the same key").await;
    party.refuses(&format!("{CREATE} --interfold sepolia [0-3].json"), 2, "is not this network's file").await;
    for (key, reason) in [("proof_of_possession", "does not verify"), ("address", "peer id"), ("public_key", "peer id")]
    {
        let swap = format!("jq -s '.[0] + {{{key}: .[1].{key}}}' 3.json 4.json > bad.json");
        party.refuses(&format!("{swap}; {CREATE} [0-2].json bad.json"), 2, reason).await;
    }

    let check = |change: &str, flags: &str| {
        format!("jq '{change}' network.json > changed.json; quorate network check --network changed.json {flags}")
    };
    let expect = format!("--offline --expect {}", network.fingerprint());
    party
        .run(&check(r#".peers = [] | .hub.url = "https://a.example.org" | .validators.members |= reverse"#, &expect))
        .await;
    let addresses = ["token", "staking", "project_registry", "validator_registry", "verifier", "hub.address"];
    let others = [".name = \"x\"", ".chain_id += 1", ".first_block += 1", ".validators.active_from += 1"];
    let interfold = format!(".interfold = {}", json!(quorate_proto::interfold::Deployment::SEPOLIA));
    let changes = addresses.map(|key| format!(".{key} = \"{SLASHER}\"")).into_iter().chain(others.map(String::from));
    for change in changes.chain([interfold, "del(.validators.members[0])".into()]) {
        party.refuses(&check(&change, &expect), 1, "the fingerprint is not").await;
    }
    for (change, reason) in [
        (".chain_id = 1", "the network is on chain 1"),
        (".validator_registry = .project_registry", "is not this build's ValidatorRegistry"),
        (".token = .staking", "not the file's"),
        (".name = \"other\"", "the verifier is for another network"),
        ("del(.validators.members[0])", "or another set 0"),
    ] {
        party.refuses(&check(change, ""), 1, reason).await;
    }
    let alone = "quorate network create --name n --interfold sepolia --active-from 2027-01-01 --out n.json [0-5].json";
    assert_says(&party.run(alone).await, "from 2027-01-01; 5 of 6 must sign");
    party.refuses("quorate set show --network n.json", 1, "Interfold alone").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_set_is_announced_by_its_calldata_after_one_that_is_not_valid() {
    let stage = Stage::new().await;
    let (party, network) = founded(&stage).await;
    let (rpc, registry) = (stage.chain.rpc(), network.validator_registry);
    party.refuses("quorate set propose [0-3].json", 1, "set 0 has these members already").await;
    party.refuses("quorate set propose --active-from 2027-01-06 [1-4].json", 1, "2027-01-07 or later").await;
    let proposal = party.json("quorate set propose --json [1-5].json").await;
    let day = 86_400;
    assert_eq!(proposal["active_from"], stage.now().await / day * day + 4 * day);
    assert_eq!(["stay", "join", "leave"].map(|key| proposal[key].as_array().unwrap().len()), [3, 2, 1]);

    let members = network.validators.members().to_vec();
    let mut invalid =
        announce::call(&ValidatorSet::new(1, proposal["active_from"].as_u64().unwrap(), members).unwrap());
    invalid.members[0].proofOfPossession = invalid.members[1].proofOfPossession.clone();
    let wallet = keys::open(&party.dir.join("funded"), "wallet").unwrap();
    Account::open(rpc, wallet, u64::MAX.into()).await.unwrap().call(registry, &invalid).await.unwrap();

    // As a multisig would send it.
    let proposal = party.json("quorate set propose --json [1-5].json").await;
    rpc.request::<_, Value>("anvil_impersonateAccount", [&proposal["from"]]).await.unwrap();
    let transaction = json!({"from": proposal["from"], "to": proposal["to"], "data": proposal["data"]});
    rpc.request::<_, Value>("eth_sendTransactionSync", [transaction]).await.unwrap();
    let states = async || -> Vec<String> {
        from_value(party.json("quorate set show --json | jq '.sets | map(.state)'").await).unwrap()
    };
    assert_eq!(states().await, ["active", "ignored", "announced"]);
    stage.chain.mine(65, 12).await.unwrap();
    let active_from = proposal["active_from"].as_u64().unwrap();
    stage.chain.mine_at(active_from - 1).await.unwrap();
    assert_eq!(states().await, ["active", "ignored", "finalized"]);
    stage.chain.mine_at(active_from).await.unwrap();
    assert_eq!(states().await, ["retired", "ignored", "active"]);
    assert_says(&party.run("quorate set show").await, proposal["validators_hash"].as_str().unwrap());
}
