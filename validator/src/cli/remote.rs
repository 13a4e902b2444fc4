//! Reads a running validator's API.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use quorate_chain::http::{self, HttpError};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::printable;
use crate::{
    config::{Sources, http_url},
    evidence::MAX_EVIDENCE_BYTES,
};

#[derive(clap::Args)]
pub struct Where {
    /// The validator's API, if not the config's api_listen
    #[arg(long, value_name = "URL")]
    api: Option<String>,
    #[command(flatten)]
    sources: Sources,
}

pub struct Remote {
    url: url::Url,
    client: reqwest::Client,
    runtime: tokio::runtime::Runtime,
}

impl Where {
    pub fn connect(self) -> Result<Remote> {
        let configured = || self.sources.merged().map(|options| format!("http://{}", options.api_listen()));
        let url = http_url("--api", &self.api.map_or_else(configured, Ok)?)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Remote { client: http::client(&url, Duration::from_secs(30))?, url, runtime })
    }
}

impl Remote {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let fetch = async {
            let response = self.client.get(self.url.join(path)?).send().await.map_err(HttpError::from)?;
            anyhow::Ok((response.status(), http::read_body(response, MAX_EVIDENCE_BYTES).await?))
        };
        let origin = http::origin(&self.url);
        let (status, body) =
            self.runtime.block_on(fetch).with_context(|| format!("no validator answers at {origin}"))?;
        if !status.is_success() {
            let error: Value = serde_json::from_slice(&body).unwrap_or_default();
            bail!("{origin} answered {status}: {:.200}", printable(error["message"].as_str().unwrap_or("no reason")));
        }
        serde_json::from_slice(&body).with_context(|| format!("{origin} does not answer as a validator does"))
    }
}
