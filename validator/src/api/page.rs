//! Necter's paging, over rows that the database gives newest first.

use alloy_primitives::hex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ApiError;

/// A filter that matches little gives a short page and a cursor, not a long wait.
const MAX_SCANNED: usize = 5_000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Paging {
    /// 50 if absent.
    #[schemars(range(min = 1, max = 200))]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl Paging {
    /// The position of the page's first row, which has `N` bytes.
    pub fn from<const N: usize>(&self) -> Result<Option<Vec<u8>>, ApiError> {
        position::<N>("cursor", self.cursor.as_deref())
    }

    pub fn limit(&self) -> Result<usize, ApiError> {
        let limit = Some(self.limit.unwrap_or(50)).filter(|limit| (1..=200).contains(limit));
        limit.ok_or_else(|| ApiError::bad_request("`limit` is from 1 to 200"))
    }

    /// `show` gives `None` for a row that the filter leaves out.
    pub fn page<R, T, E: Into<ApiError>>(
        &self,
        rows: impl Iterator<Item = Result<(Vec<u8>, R), E>>,
        mut show: impl FnMut(R) -> Result<Option<T>, ApiError>,
    ) -> Result<Page<T>, ApiError> {
        let (limit, mut items) = (self.limit()?, Vec::new());
        for (scanned, row) in rows.enumerate() {
            let (position, row) = row.map_err(Into::into)?;
            if items.len() == limit || scanned == MAX_SCANNED {
                return Ok(Page { items, next_cursor: Some(hex::encode(position)) });
            }
            items.extend(show(row)?);
        }
        Ok(Page { items, next_cursor: None })
    }
}

pub(super) fn position<const N: usize>(name: &str, given: Option<&str>) -> Result<Option<Vec<u8>>, ApiError> {
    let read = given.map(hex::decode_to_array::<_, N>).transpose();
    Ok(read.map_err(|_| ApiError::bad_request(format!("`{name}` is not one that this API gave")))?.map(Vec::from))
}
