//! Fills the record from validators' APIs and disks.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use quorate::{api::Page, config::DataDir};
use quorate_proto::{Certificate, ClaimKey};
use quorate_storage::{Certificates, Db, LogTransfer, tables};
use serde::de::DeserializeOwned;

use super::{Promise, record::Claims};
use crate::drill::stage::Stage;

impl Stage<'_> {
    pub async fn look(&self) {
        join_all(self.reachable().into_iter().map(|validator| self.look_at(validator))).await;
    }

    /// Asks for all that it has not served yet. It may well be down.
    pub async fn look_at(&self, validator: usize) {
        let unserved = self.record.borrow().unserved(validator);
        let _ = self.served(validator, &unserved).await;
    }

    /// The claims of those certificates that it serves now.
    pub async fn served(&self, validator: usize, keys: &[ClaimKey]) -> Result<Claims> {
        let mut served = Claims::new();
        for key in keys {
            let path = format!("/v1/certificates/{}/{}", key.kind, key.subject);
            let certificate: Certificate = match self.net.validators[validator].raw(&path).await? {
                (200, body) => serde_json::from_str(&body)?,
                (404, _) => continue,
                (status, body) => bail!("{path} gives {status} {body}"),
            };
            let holds = certificate.verify(self.network.id(), &self.network.validators).is_ok();
            let mut record = self.record.borrow_mut();
            if holds && certificate.claim.key() == *key {
                record.on_served(validator, certificate.claim, &certificate.signers);
                served.insert(*key, certificate.claim);
            } else {
                record.breach(
                    Promise::Agreement,
                    format!("{} serves a false certificate for {key}", self.name(validator)),
                );
            }
        }
        Ok(served)
    }

    /// Every page of one of its lists.
    pub async fn list<T: DeserializeOwned>(&self, validator: usize, path: &str) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(query) = cursor {
            let page: Page<T> = self.net.validators[validator].get(&format!("{path}?limit=200{query}")).await?;
            items.extend(page.items);
            cursor = page.next_cursor.map(|cursor| format!("&cursor={cursor}"));
        }
        Ok(items)
    }

    /// Reads a stopped validator's databases, before its peers can make good a loss. It opens copies, so that the
    /// validator still has to recover from what it left.
    pub fn inspect_disk(&self, validator: usize) -> Result<()> {
        let (data, scratch) = (self.data_dir(validator), tempfile::tempdir_in(&self.net.dir)?);
        let copy = DataDir(scratch.path().into());
        copy_files(&data.store(), &copy.store())?;
        copy_files(&data.signing_log(), &copy.signing_log())?;
        let mut record = self.record.borrow_mut();
        let held = || {
            let certificates = Certificates::new(Arc::new(Db::open(&copy.store(), tables::FORMAT)?))?;
            let mut held = Claims::new();
            for key in record.subjects() {
                if let Some(certificate) = certificates.certificate(self.network.id(), key)? {
                    certificates.body(&certificate.claim)?;
                    held.insert(key, certificate.claim);
                }
            }
            anyhow::Ok(held)
        };
        match held() {
            Ok(held) => record.on_held(validator, &held, "its disk"),
            Err(error) => record.breach(Promise::NothingLost, format!("{}'s store: {error:#}", self.name(validator))),
        }
        let key = self.network.validators.members()[validator].bls_public_key;
        match LogTransfer::open(&copy.signing_log(), key, self.network.id()).and_then(|log| log.history()) {
            Ok(history) => record.on_signing_log(validator, &history.signed),
            Err(error) => record.breach(Promise::OneDigest, format!("{}'s signing log: {error}", self.name(validator))),
        }
        Ok(())
    }

    pub fn data_dir(&self, validator: usize) -> DataDir {
        DataDir(self.net.description.validators[validator].data_dir.clone())
    }

    pub fn log_text(&self, validator: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.net.processes.log(self.name(validator)))?).into())
    }
}

/// Leaves folders out.
pub fn copy_files(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        fs::create_dir_all(to)?;
        for file in fs::read_dir(from)? {
            let file = file?;
            if file.file_type()?.is_file() {
                fs::copy(file.path(), to.join(file.file_name()))?;
            }
        }
        std::io::Result::Ok(())
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
