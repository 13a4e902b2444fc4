//! Reads a running validator's API.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use quorate_chain::http::{self, HttpError};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    audit::reader::MAX_PART_BYTES,
    config::{Options, http_url},
};

#[derive(clap::Args)]
pub struct Where {
    /// The validator's API [default: the config's api_listen]
    #[arg(long, value_name = "URL")]
    api: Option<String>,
    /// The validator's settings [default: quorate.toml, if there is one]
    #[arg(long, env = "QUORATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[arg(long, env = "QUORATE_API_LISTEN", hide = true)]
    api_listen: Option<SocketAddr>,
}

pub struct Remote {
    url: url::Url,
    client: reqwest::Client,
    runtime: tokio::runtime::Runtime,
}

impl Where {
    pub fn connect(self) -> Result<Remote> {
        let in_file = || Options::of_file(self.config).map(|options| options.api_listen());
        let configured = || self.api_listen.map_or_else(in_file, Ok).map(|address| format!("http://{address}"));
        let url = http_url("--api", &self.api.map_or_else(configured, Ok)?)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Remote { client: http::client(&url, Duration::from_secs(120))?, url, runtime })
    }
}

impl Remote {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        serde_json::from_slice(&self.bytes(path)?)
            .with_context(|| format!("{} does not answer as a validator does", http::origin(&self.url)))
    }

    pub fn bytes(&self, path: &str) -> Result<Bytes> {
        let fetch = async {
            let response = self
                .client
                .get(self.url.join(&format!("{}{path}", self.url.path().trim_end_matches('/')))?)
                .send()
                .await
                .map_err(HttpError::from)?;
            anyhow::Ok((response.status(), http::read_body(response, MAX_PART_BYTES as usize).await?))
        };
        let origin = http::origin(&self.url);
        let (status, body) =
            self.runtime.block_on(fetch).with_context(|| format!("no validator answers at {origin}"))?;
        if !status.is_success() {
            let error: Value = serde_json::from_slice(&body).unwrap_or_default();
            bail!("{origin} answered {status}: {:.300}", error["message"].as_str().unwrap_or("no reason"));
        }
        Ok(body)
    }
}
