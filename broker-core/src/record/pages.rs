//! Reading records a page at a time, at a cost that does not depend on how many there are.

use super::{Record, Records, Subject};
use crate::{
    Fault, Refusal,
    store::{Entry, Selection},
};

const MAX_LIMIT: usize = 500;
const BATCH: usize = 250;
/// After looking at this many records, a page ends however empty it is.
const MAX_EXAMINED: usize = 5000;

/// Which page of a listing to read.
#[derive(Debug, Clone, Copy)]
pub struct Paging<'a> {
    /// The `next` of the page before.
    pub after: Option<&'a str>,
    /// The most items to return, from 1 to 500.
    pub limit: usize,
}

/// One page of a listing, in the store's order.
#[derive(Debug, Clone)]
pub struct Listed<T> {
    /// They can be few, or none, though more follow.
    pub items: Vec<T>,
    /// Where the next page starts, if there may be one. It is good on any replica.
    pub next: Option<String>,
}

impl Records {
    pub(crate) async fn page<T: Subject>(
        &self,
        prefix: &str,
        Paging { after, limit }: Paging<'_>,
        is_wanted: impl Fn(&Record<T>) -> bool,
    ) -> Result<Listed<Record<T>>, Refusal> {
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Refusal::Invalid(format!("limit must be from 1 to {MAX_LIMIT}")));
        }
        let foreign = || Refusal::Invalid("after is not a cursor of this listing; start at its first page".to_owned());
        let mut token = match after {
            Some(cursor) => Some(self.vault.open_cursor(prefix, cursor).await.ok_or_else(foreign)?),
            None => None,
        };
        let (mut items, mut size, mut examined) = (Vec::new(), limit, 0);
        loop {
            let batch = self.vault.store().list(Selection::Prefix(prefix), token.clone(), size).await?;
            examined += size;
            let mut wanted = Vec::new();
            for (position, entry) in batch.entries.into_iter().enumerate() {
                wanted.extend(self.readable(entry).await?.filter(&is_wanted).map(|record| (position, record)));
            }
            // A token marks only the end of a batch, so one with too many is read again, shorter.
            if let Some((surplus_at, _)) = wanted.get(limit - items.len()) {
                size = *surplus_at;
                continue;
            }
            items.extend(wanted.into_iter().map(|(_, record)| record));
            (token, size) = (batch.next, BATCH);
            if token.is_none() || items.len() == limit || examined >= MAX_EXAMINED {
                let next = token.map(|token| self.vault.seal_cursor(prefix, &token)).transpose()?;
                return Ok(Listed { items, next });
            }
        }
    }

    /// One damaged record must not hide all the others.
    async fn readable<T: Subject>(&self, entry: Entry) -> Result<Option<Record<T>>, Fault> {
        let stored = self.vault.examine(entry).await?.map_err(Fault::from).and_then(|plain| plain.parse());
        Ok(stored.inspect_err(|fault| tracing::warn!(%fault, "left out of a listing")).ok().map(|stored| stored.value))
    }
}
