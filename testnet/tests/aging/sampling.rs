//! Makes a sample of today's formats, from a real network of one validator.

use std::fs;

use quorate::{
    alarms::Alarms,
    api::Page,
    config::DataDir,
    evidence::Summary,
    files::{write, write_json},
};
use quorate_chain::contracts::ValidatorRegistry::{Member, announceCall};
use quorate_proto::{ClaimKey, Handovers};
use quorate_rules::interfold::claim_key;
use quorate_testnet::{
    Size,
    ciphernodes::Script,
    drive::{Planned, mine_in_place},
};

use crate::{
    export,
    formats::{answers, copy, samples},
    harness::{Net, step, until},
    succeeds,
};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "writes a new folder of samples; run it when a format changes"]
async fn add_a_sample_of_the_formats() {
    let net = Net::sized(Size { validators: 1, miners: 6 }).await;
    let (driver, project, api) = (net.still_driver(), net.project, &net.validators[0]);
    let fallback = driver.run_tasks(&Planned::mix(1, 0)).await.unwrap();
    driver.await_rounds(&fallback).await.unwrap();
    let epoch = step(&driver, &[]).await;
    let issued = driver.run_tasks(&Planned::mix(2, 1)).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    step(&driver, &[]).await;
    let e3_id = driver.request_committee(&Script::default()).await.unwrap();
    driver.finish_request(e3_id).await.unwrap();
    driver.await_judgement(e3_id).await.unwrap();
    let member = &net.network.validators.members()[0];
    let members = vec![Member {
        blsPublicKey: member.bls_public_key.into(),
        proofOfPossession: member.proof_of_possession.into(),
        ed25519PublicKey: member.public_key,
    }];
    let call = announceCall { setId: 1, activeFrom: (driver.now().await.unwrap() / 86_400 + 3) * 86_400, members };
    mine_in_place(&net.chain, &[net.chain.send(net.network.validator_registry, &call).await.unwrap()]).await.unwrap();
    net.chain.mine(70, 1).await.unwrap();
    until(async || Ok(api.get::<Handovers>("/v1/handovers").await?.handovers.len() == 1)).await;

    export(&net, &format!("round {}", issued[0].round_id), "round.json");
    export(&net, &format!("epoch {project} {epoch}"), "epoch.json");
    export(&net, "sets", "sets.json");
    let evidence = format!("/v1/evidence/{}", api.get::<Page<Summary>>("/v1/evidence").await.unwrap().items[0].id);
    let certificate = |key: ClaimKey| format!("/v1/certificates/{}/{}", key.kind, key.subject);
    for (file, path) in [("evidence", &evidence), ("certificate", &certificate(ClaimKey::rewards(project, epoch)))] {
        write(&net.dir.join(format!("{file}.json")), &api.raw(path).await.unwrap().1).unwrap();
    }
    let card =
        succeeds(&net.dir, "key export --config @validator-0/quorate.toml --name sample --address 127.0.0.1:7071");
    write(&net.dir.join("card.json"), &card).unwrap();
    net.stop("validator-0").unwrap();
    Alarms::new(&DataDir(net.dir.join("validator-0/data"))).raise("sample".into(), "a sample".into()).unwrap();

    let sample = samples().join((fs::read_dir(samples()).unwrap().count() + 1).to_string());
    fs::create_dir(&sample).unwrap();
    copy(&net.dir.join("validator-0"), &sample.join("validator"));
    for name in ["network", "deployment", "card", "round", "epoch", "sets", "evidence", "certificate"] {
        fs::copy(net.dir.join(format!("{name}.json")), sample.join(format!("{name}.json"))).unwrap();
    }
    // RocksDB's own diaries name this machine's paths.
    for database in ["store", "signing-log"] {
        let files = fs::read_dir(sample.join("validator/data").join(database)).unwrap().map(Result::unwrap);
        for diary in files.filter(|file| file.file_name().to_string_lossy().starts_with("LOG")) {
            fs::remove_file(diary.path()).unwrap();
        }
    }
    let config = fs::read_to_string(sample.join("validator/quorate.toml")).unwrap();
    write(&sample.join("validator/quorate.toml"), &config.replace(net.dir.to_str().unwrap(), "..")).unwrap();

    let lists = ["explorer/rounds", "explorer/rounds?state=finalized", "explorer/epochs", "explorer/slashes", "events"];
    let mut paths = Vec::from(lists.map(|list| format!("/v1/{list}")));
    paths.extend(["/v1/evidence".into(), evidence, "/v1/handovers".into(), "/v1/validator-sets/1".into()]);
    paths.extend(["committees", "reputations"].map(|route| format!("/v1/{route}/{project}/{epoch}")));
    paths.extend(fallback.iter().chain(&issued).map(|task| format!("/v1/explorer/rounds/{}", task.round_id)));
    paths.push(certificate(claim_key(net.network.chain_id, net.description.interfold.registry, e3_id)));
    let scratch = tempfile::tempdir().unwrap();
    copy(&sample, scratch.path());
    write_json(&sample.join("answers.json"), &answers(scratch.path(), &paths).await).unwrap();
    succeeds(scratch.path(), "history export --config @validator/quorate.toml --keep-signing @history.json");
    fs::copy(scratch.path().join("history.json"), sample.join("history.json")).unwrap();
}
