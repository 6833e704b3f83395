//! Reads a page at a cost that does not depend on how many keys follow it.
//!
//! etcd counts every key of a range, whatever the limit. So a page is looked for among the keys that begin as its
//! start does, and then in ever wider ranges. How narrow to begin is learnt from the listing's first page.

use broker_core::Fault;
use etcd_client::{Client, GetOptions, KeyValue};
use quick_cache::sync::Cache;

use crate::connection::Members;

const REMEMBERED_LISTINGS: usize = 64;
/// This ends the range of all keys that begin alike, even those that a flipped bit has taken out of ASCII.
const PAST_ALL: u8 = 0xff;

pub(crate) struct Ranges {
    /// By prefix and limit, what the later keys of the latest first page began with. Only speed depends on it.
    stems: Cache<(String, usize), Vec<u8>>,
}

impl Ranges {
    pub(crate) fn new() -> Self {
        Self { stems: Cache::new(REMEMBERED_LISTINGS) }
    }

    /// The first `limit` keys that have `prefix` and follow `after`.
    pub(crate) async fn page(
        &self,
        members: &Members,
        prefix: String,
        after: Option<Vec<u8>>,
        limit: usize,
    ) -> Result<Vec<KeyValue>, Fault> {
        let (widest, listing) = (prefix.len(), (prefix, limit));
        let learnt = self.stems.get(&listing).unwrap_or_else(|| listing.0.clone().into());
        let (mut start, mut stem) = match &after {
            Some(last) => ([last, &b"\0"[..]].concat(), last.iter().copied().take(learnt.len()).collect()),
            None => (listing.0.clone().into(), learnt),
        };
        let (mut found, mut step) = (Vec::new(), 1);
        loop {
            let end = [&stem[..], &[PAST_ALL]].concat();
            found.extend(read(members, &start, &end, limit - found.len()).await?);
            if found.len() >= limit || stem.len() <= widest {
                break;
            }
            stem.truncate(stem.len().saturating_sub(step).max(widest));
            (start, step) = (end, step * 2);
        }
        if after.is_none() {
            self.learn(listing, &found);
        }
        Ok(found)
    }

    fn learn(&self, listing @ (_, limit): (String, usize), first_page: &[KeyValue]) {
        match first_page.get(limit / 2).zip(first_page.last()).filter(|_| first_page.len() == limit) {
            Some((middle, last)) => {
                let shared = middle.key().iter().zip(last.key()).map_while(|(a, b)| (a == b).then_some(*a));
                self.stems.insert(listing, shared.collect());
            }
            None => drop(self.stems.remove(&listing)),
        }
    }
}

async fn read(members: &Members, start: &[u8], end: &[u8], limit: usize) -> Result<Vec<KeyValue>, Fault> {
    let options = &GetOptions::new().with_range(end).with_limit(limit.try_into().unwrap_or(i64::MAX));
    let range = |client: Client| async move {
        client.kv_client().max_decoding_message_size(usize::MAX).get(start, Some(options.clone())).await
    };
    Ok(members.read(range).await?.take_kvs())
}
