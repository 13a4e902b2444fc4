//! Real data for the targets to start from: the sample round, as a testnet certified it.

use std::{fs, path::Path, sync::LazyLock};

use alloy_primitives::keccak256;
use quorate::{
    archive::epoch_of,
    audit::{
        basis::Basis,
        bundle::{Bundle, Round},
        report::Report,
    },
};
use quorate_proto::{
    Network,
    sealed::{Document, Submission},
};
use quorate_rules::sealed::examine::CertifiedEpoch;
use quorate_runtime::Module;

pub const NETWORK: &str = include_str!("../../samples/network.json");
pub const BUNDLE: &str = include_str!("../../samples/contested-round.json");

pub struct Sample {
    pub network: Network,
    pub snapshot: quorate::audit::bundle::Certified,
    pub epoch: CertifiedEpoch,
    pub round: Round,
    pub submission: Submission,
    pub module: Module,
}

pub static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let (network, mut bundle): (Network, Bundle) =
        (serde_json::from_str(NETWORK).unwrap(), serde_json::from_str(BUNDLE).unwrap());
    let round = bundle.round.take().unwrap();
    let submission = Submission::reopen(&round.submission.0).unwrap();
    let basis = Basis::check(&bundle, &network, epoch_of(&submission).unwrap(), &mut Report::default()).unwrap();
    let (epoch, module) = (basis.snapshot.unwrap(), Module::from_hbc(&round.module.0).unwrap());
    Sample { network, snapshot: bundle.snapshot.unwrap(), epoch, round, submission, module }
});

/// Adds to a target's corpus, which libFuzzer reads after the target's `init`.
pub fn seed(target: &str, inputs: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for input in inputs {
        fs::write(corpus.join(format!("seed-{:x}", keccak256(&input))), input).unwrap();
    }
}
