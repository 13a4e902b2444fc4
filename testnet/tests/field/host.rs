//! The validator's own machine is wrong or small.

use std::{fs, process::Command};

use quorate::files::read_json;
use quorate_proto::ClaimKey;
use quorate_storage::History;
use quorate_testnet::drive::Planned;

use crate::harness::{Net, quorate, text, until};

const FOUR_HOURS: i64 = 4 * 3600;

/// `faketime` itself would stay as a parent, and leave the node running when it is killed.
fn shift_clock(secs: i64) -> String {
    let output = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let library = text(&output.expect("faketime, which `make test` installs"));
    format!("export LD_PRELOAD='{}' FAKETIME={secs:+} DONT_FAKE_MONOTONIC=1", library.trim())
}

#[tokio::test(flavor = "multi_thread")]
async fn clocks_four_hours_off_and_256_descriptors_change_no_digest_and_sign_nothing_early() {
    let net = Net::up().await;
    let (driver, _) = net.in_new_epoch().await;
    // Each of the other three is now in every quorum.
    net.stop("validator-3").unwrap();
    let setups = [shift_clock(FOUR_HOURS), shift_clock(-FOUR_HOURS), "ulimit -n 256".into()];
    let (fast, _slow, small) = tokio::join!(
        net.run_after(0, &setups[0], &[]),
        net.run_after(1, &setups[1], &[]),
        net.run_after(2, &setups[2], &[])
    );
    let limits = fs::read_to_string(format!("/proc/{}/limits", small.0.id())).unwrap();
    assert!(limits.lines().any(|line| line.starts_with("Max open files") && line.contains(" 256 ")), "{limits}");

    let mut skews = [0; 3];
    for (validator, skew) in skews.iter_mut().enumerate() {
        net.await_readiness(validator, None).await;
        *skew = net.gauge(validator, "quorate_clock_skew_seconds").await.unwrap();
    }
    // The testnet's chain has a time of its own, so only the differences are known.
    assert!([skews[0] - skews[2], skews[2] - skews[1]].iter().all(|off| off.abs_diff(FOUR_HOURS) < 300), "{skews:?}");

    let issued = driver.run_tasks(&Planned::mix(2, 1)).await.unwrap();
    let window = driver.open_window().await.unwrap();
    let rounds = issued.iter().map(|task| ClaimKey::round(net.project, task.epoch, task.seq.into()));
    let keys: Vec<_> = rounds.chain([ClaimKey::snapshot(net.project, window.epoch)]).collect();
    for &key in &keys {
        assert_eq!(net.await_certificate(2, key).await.signers, [0, 1, 2]);
    }
    // Necter's signed requests carry the time, so the Hub refuses these two's votes until their clocks are set.
    for validator in [0, 1] {
        until(async || Ok(net.status(validator).await?.delivery_problem.is_some_and(|why| why.contains("clock"))))
            .await;
    }

    drop(fast);
    let file = net.dir.join("history.json");
    let export = quorate(&["history", "export", "--keep-signing", file.to_str().unwrap(), "--config", net.config(0)]);
    assert!(export.status.success(), "{}", text(&export));
    let signed = read_json::<History>("the history", &file).unwrap().signed;
    assert!(keys.iter().all(|&key| signed.iter().any(|claim| claim.key() == key)), "{signed:?}");
    assert_eq!(signed.iter().map(|claim| claim.at).max(), Some(window.epoch * 3600));
}
