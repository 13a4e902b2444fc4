//! Reads a Hub's public routes politely, and within bounds whatever it answers.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use quorate_chain::http::{self, HttpError};
use reqwest::{
    StatusCode,
    header::{DATE, HeaderMap, RETRY_AFTER},
};
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use super::OnProgress;

pub const IN_FLIGHT: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(30);
/// A snapshot of 65,536 entries has about 27 MB.
const MAX_REPLY_BYTES: usize = 40 << 20;
const MAX_PAGE_BYTES: usize = 2 << 20;
const PAGE_ITEMS: usize = 200;
/// A filtered page may be empty and still have a cursor.
const MAX_EMPTY_PAGES: usize = 20;
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const TRIES_WHEN_LIMITED: u32 = 8;
const TRIES_WHEN_FAILING: u32 = 3;
const MAX_FAILURES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("the Hub answers 425: not attested")]
    TooEarly,
    #[error("the Hub answers {0}")]
    NotServed(StatusCode),
    #[error("{0}")]
    Failed(String),
    #[error("not asked for, since the Hub keeps failing or limiting requests")]
    GaveUp,
}

#[derive(Default)]
pub struct Listing {
    pub items: Vec<Value>,
    /// The list has no more.
    pub is_whole: bool,
    pub cut_short: Option<Unread>,
}

pub struct Source<'a> {
    client: reqwest::Client,
    url: Url,
    progress: OnProgress<'a>,
    /// A 429 holds back every request, not only the one that met it.
    not_before: Mutex<Instant>,
    failures: AtomicUsize,
}

enum Setback {
    Limited(Option<Duration>),
    Passing(String),
    Final(Unread),
}

impl<'a> Source<'a> {
    pub fn new(url: &Url, progress: OnProgress<'a>) -> Result<Self, HttpError> {
        let (client, not_before) = (http::client(url, TIMEOUT)?, Instant::now().into());
        Ok(Self { client, url: url.clone(), progress, not_before, failures: AtomicUsize::new(0) })
    }

    /// How many requests had no usable answer. A route or an object that is not served is no failure.
    pub fn failures(&self) -> usize {
        self.failures.load(Relaxed)
    }

    /// Only a page takes a query.
    pub async fn get(&self, path: &str, query: &[(&str, String)]) -> Result<Value, Unread> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let most = if query.is_empty() { MAX_REPLY_BYTES } else { MAX_PAGE_BYTES };
        let mut tries = 0;
        loop {
            self.await_turn().await?;
            tries += 1;
            let pause = FIRST_PAUSE * 2_u32.pow(tries - 1);
            match self.try_once(&url, most).await {
                Ok(reply) => return Ok(reply),
                Err(Setback::Limited(asked)) => self.hold_back(asked.unwrap_or(pause), tries)?,
                Err(Setback::Passing(_)) if tries < TRIES_WHEN_FAILING => tokio::time::sleep(pause).await,
                Err(Setback::Passing(cause) | Setback::Final(Unread::Failed(cause))) => return Err(self.fail(cause)),
                Err(Setback::Final(unread)) => return Err(unread),
            }
        }
    }

    /// The first `most` items of a paged list.
    pub async fn list(&self, path: &str, filter: &[(&str, String)], most: usize) -> Listing {
        let mut listing = Listing::default();
        listing.cut_short = self.follow_pages(path, filter, most, &mut listing).await.err();
        listing.is_whole &= listing.items.len() <= most;
        listing.items.truncate(most);
        listing
    }

    async fn follow_pages(
        &self,
        path: &str,
        filter: &[(&str, String)],
        most: usize,
        listing: &mut Listing,
    ) -> Result<(), Unread> {
        let (mut cursor, mut seen, mut empty_pages) = (None, HashSet::new(), 0);
        while listing.items.len() < most {
            let limit = ("limit", PAGE_ITEMS.min(most - listing.items.len()).to_string());
            let query: Vec<_> = filter.iter().cloned().chain([limit]).chain(cursor).collect();
            let mut page = self.get(path, &query).await?;
            let (Some(Value::Array(items)), next @ (Value::Null | Value::String(_))) =
                (page.get_mut("items").map(Value::take), &page["next_cursor"])
            else {
                return Err(self.fail("the reply is not a page".into()));
            };
            empty_pages = if items.is_empty() { empty_pages + 1 } else { 0 };
            listing.items.extend(items);
            let Some(next) = next.as_str().filter(|next| !next.is_empty()) else {
                listing.is_whole = true;
                break;
            };
            if !seen.insert(alloy_primitives::keccak256(next)) || empty_pages == MAX_EMPTY_PAGES {
                return Err(self.fail("its cursor loops or leads nowhere".into()));
            }
            cursor = Some(("cursor", next.to_owned()));
        }
        Ok(())
    }

    async fn await_turn(&self) -> Result<(), Unread> {
        while self.failures() < MAX_FAILURES {
            let not_before = *self.not_before.lock();
            if not_before <= Instant::now() {
                return Ok(());
            }
            tokio::time::sleep_until(not_before).await;
        }
        Err(Unread::GaveUp)
    }

    async fn try_once(&self, url: &Url, most: usize) -> Result<Value, Setback> {
        let setback = |error| match error {
            HttpError::TooLarge { .. } | HttpError::TimedOut => Setback::Final(Unread::Failed(error.to_string())),
            _ => Setback::Passing(error.to_string()),
        };
        let request = self.client.get(url.clone()).header("accept", "application/json");
        let request = request.header("user-agent", concat!("quorate/", env!("CARGO_PKG_VERSION")));
        let response = request.send().await.map_err(|error| setback(error.into()))?;
        match (response.status(), retry_after(response.headers())) {
            (StatusCode::OK, _) => {}
            (StatusCode::TOO_EARLY, _) => return Err(Setback::Final(Unread::TooEarly)),
            (StatusCode::TOO_MANY_REQUESTS, wait) | (StatusCode::SERVICE_UNAVAILABLE, wait @ Some(_)) => {
                return Err(Setback::Limited(wait));
            }
            (status, _) if status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED => {
                return Err(Setback::Passing(Unread::NotServed(status).to_string()));
            }
            (status, _) => return Err(Setback::Final(Unread::NotServed(status))),
        }
        let body = http::read_body(response, most).await.map_err(setback)?;
        let object = serde_json::from_slice(&body).ok().filter(Value::is_object);
        object.ok_or_else(|| Setback::Final(Unread::Failed("the reply is not a JSON object".into())))
    }

    fn hold_back(&self, wait: Duration, tries: u32) -> Result<(), Unread> {
        if wait > LONGEST_WAIT || tries >= TRIES_WHEN_LIMITED {
            self.failures.fetch_add(MAX_FAILURES, Relaxed);
            return Err(Unread::Failed(format!("the Hub limits requests, and asks for {} s more", wait.as_secs())));
        }
        (self.progress)(0, 1, &format!("waiting {} s, as the Hub asks", wait.as_secs()));
        let mut not_before = self.not_before.lock();
        *not_before = (Instant::now() + wait.max(FIRST_PAUSE)).max(*not_before);
        Ok(())
    }

    fn fail(&self, cause: String) -> Unread {
        self.failures.fetch_add(1, Relaxed);
        Unread::Failed(cause)
    }
}

/// A date counts from the Hub's own clock, if it shows it.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let until = || Some(date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or(SystemTime::now())).unwrap_or_default());
    text(RETRY_AFTER)?.parse().ok().map(Duration::from_secs).or_else(until)
}
