//! Settings. A flag overrides its `QUORATE_*` variable, which overrides the TOML file.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use alloy_primitives::Address;
use anyhow::{Context, Result, anyhow, ensure};
use quorate_rules::{duties::Settings, retention::Retention};
use serde::{Deserialize, Deserializer, Serialize};
use tracing::level_filters::LevelFilter;
use url::Url;

use crate::{files::read_text, logs::LogFormat, spelling::with_suggestion};

pub const DEFAULT_FILE: &str = "quorate.toml";
pub const DEFAULT_LOG_RANGE: u64 = 10_000;
pub const DEFAULT_WORKER_DEADLINE_SECS: u64 = 30;
const WEI_PER_GWEI: u128 = 1_000_000_000;

/// Each field is a flag, a variable and a key of the file.
#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The network file
    #[arg(long, env = "QUORATE_NETWORK", value_name = "FILE")]
    pub network: Option<PathBuf>,
    /// The validator's EIP-2335 keystore
    #[arg(long, env = "QUORATE_KEYSTORE", value_name = "FILE")]
    pub keystore: Option<PathBuf>,
    /// The Web3 keystore of the wallet that pays to settle rewards on chain [default: none, so none are settled]
    #[arg(long, env = "QUORATE_WALLET_KEYSTORE", value_name = "FILE")]
    pub wallet_keystore: Option<PathBuf>,
    /// The most that the wallet pays for a unit of gas [default: 50]
    #[arg(long, env = "QUORATE_MAX_FEE_GWEI", value_name = "GWEI")]
    pub max_fee_gwei: Option<u64>,
    /// A file that holds the password of both keystores
    #[arg(long, env = "QUORATE_PASSWORD_FILE", value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// The folder of the signing log, the database and the alarms
    #[arg(long, env = "QUORATE_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// A chain endpoint; give several, in order of preference, to fail over
    #[arg(long, env = "QUORATE_RPC_URL", value_name = "URL", value_delimiter = ',', hide_env_values = true)]
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub rpc_url: Vec<String>,
    /// An endpoint of Interfold's chain [default: rpc_url, if that is of the same chain]
    #[arg(long, env = "QUORATE_INTERFOLD_RPC_URL", value_name = "URL", value_delimiter = ',', hide_env_values = true)]
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub interfold_rpc_url: Vec<String>,
    /// The Hub, if not at the network file's URL
    #[arg(long, env = "QUORATE_HUB_URL", value_name = "URL", hide_env_values = true)]
    pub hub_url: Option<String>,
    /// Where the read-only API listens [default: 127.0.0.1:7070]
    #[arg(long, env = "QUORATE_API_LISTEN", value_name = "IP:PORT")]
    pub api_listen: Option<SocketAddr>,
    /// Where peers connect [default: 0.0.0.0:7071]
    #[arg(long, env = "QUORATE_P2P_LISTEN", value_name = "IP:PORT")]
    pub p2p_listen: Option<SocketAddr>,
    /// A validator to dial, besides those in the network file
    #[arg(long, env = "QUORATE_PEER", value_name = "MULTIADDR", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub peer: Vec<String>,
    /// Blocks on top of a beacon block before its snapshot is signed, and on a settlement [default: 32]
    #[arg(long, env = "QUORATE_CONFIRMATIONS", value_name = "BLOCKS")]
    pub confirmations: Option<u64>,
    /// Blocks on top of an audit block before it decides a round [default: 2]
    #[arg(long, env = "QUORATE_AUDIT_CONFIRMATIONS", value_name = "BLOCKS")]
    pub audit_confirmations: Option<u64>,
    /// The most blocks in one eth_getLogs request [default: 10000]
    #[arg(long, env = "QUORATE_MAX_LOG_RANGE", value_name = "BLOCKS")]
    pub max_log_range: Option<u64>,
    /// The pause between requests for the head [default: 200 for a loopback endpoint, else 2000]
    #[arg(long, env = "QUORATE_POLL_MS", value_name = "MS")]
    pub poll_ms: Option<u64>,
    /// With no new head for this long, the node is not ready [default: 120]
    #[arg(long, env = "QUORATE_STALL_SECS", value_name = "SECS")]
    pub stall_secs: Option<u64>,
    /// A task still running after this long is killed and gets no receipt [default: 30]
    #[arg(long, env = "QUORATE_WORKER_DEADLINE_SECS", value_name = "SECS")]
    pub worker_deadline_secs: Option<u64>,
    /// An epoch's rounds and certificates are deleted this long after its end; at least 10 [default: 30]
    #[arg(long, env = "QUORATE_RETENTION_DAYS", value_name = "DAYS")]
    pub retention_days: Option<u64>,
    /// The address named in this validator's votes on fallback rounds [default: none]
    #[arg(long, env = "QUORATE_PAYOUT_ADDRESS", value_name = "ADDRESS")]
    pub payout_address: Option<Address>,
    /// error, warn, info, debug or trace [default: info]
    #[arg(long, env = "QUORATE_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<String>,
    /// With json, each line of the log is one object [default: text]
    #[arg(long, env = "QUORATE_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
}

#[derive(Debug, clap::Args)]
pub struct Sources {
    /// The TOML file of settings [default: quorate.toml, if there is one]
    #[arg(long, env = "QUORATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    overrides: Options,
}

/// Everything that a node runs with.
pub struct Config {
    pub network: PathBuf,
    pub keystore: PathBuf,
    pub wallet_keystore: Option<PathBuf>,
    /// In wei per gas.
    pub fee_ceiling: u128,
    pub password_file: PathBuf,
    pub data_dir: DataDir,
    pub rpc_urls: Vec<Url>,
    pub interfold_rpc_urls: Vec<Url>,
    pub hub_url: Option<Url>,
    pub api_listen: SocketAddr,
    pub p2p_listen: SocketAddr,
    pub peers: Vec<String>,
    pub duties: Settings,
    pub max_log_range: u64,
    pub poll: Duration,
    pub stall: Duration,
    pub worker_deadline: Duration,
    pub retention: Retention,
    pub payout_address: Option<Address>,
    pub log_level: LevelFilter,
    pub log_format: LogFormat,
}

#[derive(Debug, Clone)]
pub struct DataDir(pub PathBuf);

impl Config {
    /// Only a network that serves Interfold alone can do without them.
    pub fn required_rpc_urls(&self) -> Result<&[Url]> {
        required("rpc_url", Some(&self.rpc_urls[..]).filter(|urls| !urls.is_empty()))
    }

    /// The endpoints for an Interfold deployment on `interfold_chain`, in a network on `network_chain`.
    pub fn interfold_urls(&self, network_chain: u64, interfold_chain: u64) -> Result<&[Url]> {
        if !self.interfold_rpc_urls.is_empty() {
            return Ok(&self.interfold_rpc_urls);
        }
        ensure!(
            interfold_chain == network_chain,
            "Interfold is on chain {interfold_chain}, and `rpc_url` is for chain {network_chain}\n\
             fix: set `interfold_rpc_url` to an endpoint of chain {interfold_chain}"
        );
        self.required_rpc_urls()
    }
}

impl DataDir {
    pub fn signing_log(&self) -> PathBuf {
        self.0.join("signing-log")
    }

    pub fn store(&self) -> PathBuf {
        self.0.join("store")
    }

    pub fn alarms(&self) -> PathBuf {
        self.0.join("alarms")
    }
}

impl Sources {
    pub fn merged(self) -> Result<Options> {
        Options::of_file(self.config)?.overridden_by(self.overrides)
    }
}

impl Options {
    pub fn overridden_by(self, overrides: Self) -> Result<Self> {
        let mut merged = toml::Table::try_from(self)?;
        merged.extend(toml::Table::try_from(overrides)?);
        Ok(merged.try_into()?)
    }

    /// With no path, that of the current folder if there is one.
    pub fn of_file(path: Option<PathBuf>) -> Result<Self> {
        let path = path.or(Some(PathBuf::from(DEFAULT_FILE)).filter(|path| path.exists()));
        Ok(path.as_deref().map(Self::read).transpose()?.unwrap_or_default())
    }

    /// Paths in the file are relative to its folder, so that it works from anywhere.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text("the config file", path)?;
        let mut options: Self = toml::from_str(&text).map_err(|error| {
            // The parser's own report quotes the line, and a line may hold an endpoint's API key.
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            anyhow!(
                "the config file {} is not valid: line {}: {}",
                path.display(),
                before.split('\n').count(),
                with_suggestion(error.message(), None)
            )
        })?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let paths = [
            &mut options.network,
            &mut options.keystore,
            &mut options.wallet_keystore,
            &mut options.password_file,
            &mut options.data_dir,
        ];
        paths.into_iter().flatten().for_each(|path| *path = folder.join(&path));
        Ok(options)
    }

    pub fn api_listen(&self) -> SocketAddr {
        self.api_listen.unwrap_or(([127, 0, 0, 1], 7070).into())
    }

    pub fn data_dir(&self) -> Result<DataDir> {
        required("data_dir", self.data_dir.clone()).map(DataDir)
    }

    pub fn resolve(self) -> Result<Config> {
        let urls = |key, texts: &[String]| texts.iter().map(|url| http_url(key, url)).collect::<Result<Vec<_>>>();
        let rpc_urls = urls("rpc_url", &self.rpc_url)?;
        let interfold_rpc_urls = urls("interfold_rpc_url", &self.interfold_rpc_url)?;
        let is_local =
            quorate_chain::http::is_loopback(required("rpc_url", rpc_urls.first().or(interfold_rpc_urls.first()))?);
        let defaults = Settings::default();
        let log_level = self.log_level.as_deref().unwrap_or("info").trim();
        Ok(Config {
            data_dir: self.data_dir()?,
            api_listen: self.api_listen(),
            p2p_listen: self.p2p_listen.unwrap_or(([0, 0, 0, 0], 7071).into()),
            hub_url: self.hub_url.map(|url| http_url("hub_url", &url)).transpose()?,
            network: required("network", self.network)?,
            keystore: required("keystore", self.keystore)?,
            wallet_keystore: self.wallet_keystore,
            fee_ceiling: u128::from(positive("max_fee_gwei", self.max_fee_gwei, 50)?) * WEI_PER_GWEI,
            password_file: required("password_file", self.password_file)?,
            rpc_urls,
            interfold_rpc_urls,
            peers: self.peer,
            duties: Settings {
                confirmations: positive("confirmations", self.confirmations, defaults.confirmations)?,
                audit_confirmations: self.audit_confirmations.unwrap_or(defaults.audit_confirmations),
            },
            max_log_range: positive("max_log_range", self.max_log_range, DEFAULT_LOG_RANGE)?,
            poll: Duration::from_millis(positive("poll_ms", self.poll_ms, if is_local { 200 } else { 2_000 })?),
            stall: Duration::from_secs(positive("stall_secs", self.stall_secs, 120)?),
            worker_deadline: Duration::from_secs(positive(
                "worker_deadline_secs",
                self.worker_deadline_secs,
                DEFAULT_WORKER_DEADLINE_SECS,
            )?),
            retention: Retention::days(self.retention_days.unwrap_or(Retention::DEFAULT_DAYS)).with_context(|| {
                let fewest = Retention::FEWEST_DAYS;
                format!("`retention_days` must be at least {fewest}: the longest dispute window, and time to act on it")
            })?,
            payout_address: self.payout_address,
            log_level: log_level.parse().ok().context("`log_level` is not error, warn, info, debug or trace")?,
            log_format: self.log_format.unwrap_or_default(),
        })
    }
}

/// The error never repeats the text, which may hold an API key.
pub fn http_url(setting: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.with_context(|| format!("`{setting}` is not an http:// or https:// URL"))
}

pub fn required<T>(key: &str, value: Option<T>) -> Result<T> {
    let (flag, variable) = (key.replace('_', "-"), key.to_uppercase());
    value.with_context(|| {
        format!("`{key}` is not set\nfix: set it in the --config file, or with --{flag} or QUORATE_{variable}")
    })
}

fn positive(key: &str, value: Option<u64>, default: u64) -> Result<u64> {
    let value = value.unwrap_or(default);
    ensure!((1..=u32::MAX.into()).contains(&value), "`{key}` must be from 1 to {}", u32::MAX);
    Ok(value)
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Listed {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Listed::deserialize(deserializer)? {
        Listed::One(one) => vec![one],
        Listed::Many(many) => many,
    })
}
