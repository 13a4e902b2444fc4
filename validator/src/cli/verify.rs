//! `quorate verify`: checks certificates against a network file, offline.

use std::{
    io::{BufWriter, Write, stdout},
    path::{Path, PathBuf},
    process::ExitCode,
};

use alloy_primitives::B256;
use anyhow::{Context, Result, ensure};
use quorate_proto::{Certificate, Claim, Kind, Lineage};
use quorate_rules::{necter::canon, sealed::body::is_body_of};
use serde::Serialize;

use super::{escaped, printable, trust::Trust};
use crate::{
    audit::reader::Parts,
    files::{open_or_stdin, read_text_up_to},
};

const MAX_CERTIFICATE_BYTES: u64 = 1 << 20;
const MAX_BODY_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    trust: Trust,
    /// Also check that each certificate is for this snapshot, record, receipt or table
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Each holds one certificate, or several one after another; - reads standard input
    #[arg(required = true, value_name = "CERTIFICATE.json")]
    certificates: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Verdict {
    file: String,
    valid: bool,
    claim: Claim,
    error: Option<String>,
    #[serde(skip)]
    signers: (usize, usize),
}

impl Verify {
    /// Prints as it goes, so that a stream takes little memory.
    pub fn run(self) -> Result<ExitCode> {
        let (_, mut lineage) = self.trust.load()?;
        let body = self.body.as_deref().map(Body::read).transpose()?;
        let (mut out, mut all_hold, mut comma) = (BufWriter::new(stdout().lock()), true, "{\"certificates\": [");
        for path in &self.certificates {
            let unusable = || format!("the certificate {} is not valid", path.display());
            let (mut parts, mut count) =
                (Parts::with_limit(open_or_stdin("the certificate", path)?, MAX_CERTIFICATE_BYTES), 0);
            while let Some(certificate) = parts.next().with_context(unusable)? {
                count += 1;
                let file = if count == 1 { path.display().to_string() } else { format!("{} #{count}", path.display()) };
                let verdict = judge(file, &certificate, &mut lineage, body.as_ref());
                all_hold &= verdict.valid;
                // A reader that has seen enough, such as `head`, is no error.
                let _ = match self.json {
                    true => write!(
                        out,
                        "{}\n{}",
                        std::mem::replace(&mut comma, ","),
                        escaped(&serde_json::to_string(&verdict)?)
                    ),
                    false => writeln!(out, "{}", verdict.line()),
                };
            }
            ensure!(count > 0, "{}: it is empty", unusable());
        }
        let last = lineage.last().id();
        let _ = match self.json {
            true => writeln!(out, "\n], \"last_known_set\": {last}}}"),
            false => writeln!(
                out,
                "The last validator set known here is set {last}; offline, a later one cannot be ruled out."
            ),
        };
        Ok(if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn judge(file: String, certificate: &Certificate, lineage: &mut Lineage, body: Option<&Body>) -> Verdict {
    let claim = certificate.claim;
    let differs = || body.filter(|body| !body.is_of(&claim)).map(|_| "the body does not hash to its digest".into());
    let error = lineage.verify(certificate).err().map(|rejection| rejection.to_string()).or_else(differs);
    let members = lineage.by_hash(certificate.validators_hash).map_or(0, |set| set.members().len());
    Verdict { file, valid: error.is_none(), claim, error, signers: (certificate.signers.len(), members) }
}

impl Verdict {
    fn line(&self) -> String {
        let (file, claim, (signed, members)) = (printable(&self.file), self.claim, self.signers);
        match &self.error {
            None => format!("valid    {file}: {} is {}, signed by {signed} of {members}", claim.key(), claim.digest),
            Some(error) => format!("INVALID  {file}: {error}"),
        }
    }
}

/// In canonical JSON.
struct Body {
    whole: Vec<u8>,
    /// A reward receipt is served with two keys that its hash does not cover.
    of_receipt: Option<(Option<B256>, Vec<u8>)>,
}

impl Body {
    fn read(path: &Path) -> Result<Self> {
        let text = read_text_up_to("the body", path, MAX_BODY_BYTES)?;
        let mut value =
            canon::parse(text.as_bytes()).with_context(|| format!("the body {} is not valid", path.display()))?;
        let whole = canon::encode(&value)?;
        let stated =
            value.as_object_mut().and_then(|keys| keys.remove("attestations").and(keys.remove("receipt_hash")));
        let of_receipt =
            stated.map(|hash| anyhow::Ok((serde_json::from_value(hash).ok(), canon::encode(&value)?))).transpose()?;
        Ok(Self { whole, of_receipt })
    }

    fn is_of(&self, claim: &Claim) -> bool {
        match self.of_receipt.as_ref().filter(|_| claim.kind == Kind::Rewards) {
            Some((stated, hashed)) => *stated == Some(claim.digest) && is_body_of(claim, hashed),
            None => is_body_of(claim, &self.whole),
        }
    }
}
