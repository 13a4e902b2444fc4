//! Many epochs, over which a validator must not grow. They last a day, so that most of the run is past retention.

use std::{fmt::Write, fs, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use quorate_rules::necter::epoch::EpochLength;

use super::is_milestone;
use crate::{
    drill::{stage::Stage, verdict::Promise},
    genesis::Setup,
};

pub const RETENTION_DAYS: u64 = 10;
/// Until pruning has begun.
const WARM_EPOCHS: u32 = RETENTION_DAYS as u32 + 3;
pub const FEWEST_EPOCHS: u32 = WARM_EPOCHS + 9;
const IDLE_LIMIT_BYTES: u64 = 100_000_000;
const SAMPLES_FILE: &str = "samples.csv";

struct Gauge {
    name: &'static str,
    /// How far its median may rise: a share of itself, and a fixed amount for the noise in small figures.
    percent: u64,
    slack: u64,
    show: fn(u64) -> String,
}

const GAUGES: [Gauge; 3] = [
    Gauge { name: "resident memory", percent: 10, slack: 2_000_000, show: megabytes },
    Gauge { name: "descriptors", percent: 0, slack: 12, show: |count| count.to_string() },
    Gauge { name: "disk", percent: 20, slack: 250_000, show: megabytes },
];

pub fn setup() -> Result<Setup> {
    let epoch_length = EpochLength::try_from(86_400).map_err(anyhow::Error::msg)?;
    Ok(Setup { epoch_length, settings: vec![format!("--retention-days={RETENTION_DAYS}")], ..Setup::default() })
}

pub async fn inflict(stage: &Stage<'_>, epochs: u32) -> Result<String> {
    let (mut series, mut table) = (vec![Vec::new(); stage.validators().len()], String::new());
    table.push_str("epoch,validator,resident_bytes,descriptors,disk_bytes\n");
    let first = stage.driver().epoch().await? + 1;
    for done in 1..=epochs {
        // Staking's events are kept for good, so most epochs add none.
        stage.churns.set(done % 50 == 1);
        stage.work_an_epoch().await?;
        for validator in stage.validators() {
            let sample @ [memory, descriptors, disk] = sample(stage, validator)?;
            series[validator].push(sample);
            writeln!(table, "{done},{validator},{memory},{descriptors},{disk}")?;
            if validator == 0 && is_milestone(done, epochs) {
                let (memory, disk) = (megabytes(memory), megabytes(disk));
                stage.say(format!(
                    "{done} epochs; validator-0 has {memory} resident, {descriptors} descriptors, {disk} on disk"
                ));
            }
        }
        if is_milestone(done, epochs) || done == epochs {
            fs::write(stage.net.dir.join(SAMPLES_FILE), &table)?;
        }
    }
    tokio::time::sleep(Duration::from_secs(2)).await;
    let (mut told, mut failures, mut idle) = (Vec::new(), Vec::new(), 0);
    for validator in stage.validators() {
        let is_pruned = stage.served(validator, &[stage.snapshot_key(first)]).await?.is_empty();
        ensure!(is_pruned, "{} has pruned nothing", stage.name(validator));
        idle = idle.max(sample(stage, validator)?[0]);
    }
    for (column, gauge) in GAUGES.iter().enumerate() {
        let of = |samples: &Vec<[u64; 3]>| medians(&Vec::from_iter(samples.iter().map(|sample| sample[column])));
        let (early, late) =
            series.iter().map(of).max_by_key(|&(early, late)| gauge.excess(early, late)).context("no samples")?;
        told.push(format!("{} from {} to {}", gauge.name, (gauge.show)(early), (gauge.show)(late)));
        failures.extend((gauge.excess(early, late) > 0).then(|| format!("{} grew", gauge.name)));
    }
    failures.extend((idle >= IDLE_LIMIT_BYTES).then(|| "an idle validator needs over 100 MB".into()));
    let told =
        format!("{epochs} epochs; the worst validator's medians went: {}; idle, {}", told.join(", "), megabytes(idle));
    // Not an error, since the rest of the verdict can still be had.
    failures.into_iter().for_each(|failure| stage.record.borrow_mut().breach(Promise::Fault, failure));
    Ok(told)
}

impl Gauge {
    fn excess(&self, early: u64, late: u64) -> i64 {
        late as i64 - (early + early * self.percent / 100 + self.slack) as i64
    }
}

/// Of the first and the last third of what follows the warm-up. Not peaks: a compaction doubles the disk for a moment.
fn medians(series: &[u64]) -> (u64, u64) {
    let warm = series.get(WARM_EPOCHS as usize..).unwrap_or_default();
    let (third, median) = (warm.len() / 3, |part: &[u64]| *part.to_vec().select_nth_unstable(part.len() / 2).1);
    (median(&warm[..third]), median(&warm[warm.len() - third..]))
}

/// In the order of [`GAUGES`].
fn sample(stage: &Stage, validator: usize) -> Result<[u64; 3]> {
    let name = stage.name(validator);
    stage.net.processes.check(name)?;
    let process = Path::new("/proc").join(stage.net.processes.id(name)?.as_raw_pid().to_string());
    let status = fs::read_to_string(process.join("status"))?;
    let resident =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<u64>().ok());
    let descriptors = fs::read_dir(process.join("fd"))?.count() as u64;
    Ok([resident.context("/proc gives no VmRSS")? << 10, descriptors, bytes_in(&stage.data_dir(validator).0)])
}

/// A file may go while it is counted.
fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

fn megabytes(bytes: u64) -> String {
    format!("{:.2} MB", bytes as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_leak_shows_and_a_sawtooth_or_a_warm_up_does_not() {
        // For each gauge, a usual level and a leak in each epoch.
        for (gauge, (level, leak)) in GAUGES.iter().zip([(60_000_000, 20_000.0), (50, 0.03), (1_000_000, 1_000.0)]) {
            let grows = |at: &dyn Fn(u64) -> u64| {
                let (early, late) = medians(&Vec::from_iter((0..1000).map(at)));
                gauge.excess(early, late) > 0
            };
            assert!(grows(&|epoch| level + (epoch as f64 * leak) as u64), "{}", gauge.name);
            assert!(!grows(&|epoch| level + level * (epoch % 24) / 24), "{}", gauge.name);
            assert!(!grows(&|epoch| if epoch == 900 { 2 * level } else { level }), "{}", gauge.name);
            assert!(!grows(&|epoch| level * epoch.min(200) / 200), "{}", gauge.name);
        }
    }
}
