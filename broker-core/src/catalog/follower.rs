//! Keeps a replica in step with the others: their refreshes, their folders and their configuration.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
};

use super::{
    Catalog,
    edition::Contest,
    loader::Loader,
    shared::Published,
    stored::{HEAD, Head, StoredSource},
};
use crate::{Fault, record::keys, store::Selection};

#[derive(Default)]
struct Contests {
    configuration: Contest,
    by_source: HashMap<String, Contest>,
}

impl Catalog {
    /// Whether no other replica has a record. One that was killed still has.
    pub(super) async fn is_alone(&self) -> Result<bool, Fault> {
        let store = self.shared.vault().store();
        if !store.is_shared() {
            return Ok(true);
        }
        let page = store.list(Selection::Prefix(keys::REPLICAS), None, 3).await?;
        Ok(page.next.is_none() && page.entries.iter().all(|entry| entry.key == keys::replica(&self.replica)))
    }

    /// Lists this replica's sources in place of the others', unless its configuration is one that they replaced.
    pub(super) fn claim_if_new(&self, next: &mut Published, is_alone: bool) {
        if !self.may_claim.load(Ordering::SeqCst) {
            return;
        }
        let Head { configuration, sources, .. } = &mut next.head;
        if configuration.current == self.configuration || (configuration.has_replaced(&self.configuration) && !is_alone)
        {
            return;
        }
        configuration.move_to(&self.configuration);
        let mut before = std::mem::take(sources);
        for name in self.loaders.iter().map(|loader| loader.source.name()) {
            let kept = before.iter().position(|source| source.name == name).map(|at| before.swap_remove(at));
            let mut source = kept.unwrap_or_else(|| StoredSource { name: name.to_owned(), ..StoredSource::default() });
            source.content.forget_earlier();
            sources.push(source);
        }
        for dropped in before {
            next.held.remove(&dropped.name);
        }
    }

    /// Puts this replica's configuration in force, in one write with what it has loaded so far.
    pub(super) async fn claim(&self, is_alone: bool) {
        let claimed = self.shared.change(|next| {
            // Set during this turn, so that no other task claims first with less.
            self.may_claim.store(true, Ordering::SeqCst);
            if next.head.configuration.current != self.configuration {
                self.claim_if_new(next, is_alone);
                self.publish_loaded(next, is_alone);
            }
        });
        if let Err(fault) = claimed.await {
            self.may_claim.store(true, Ordering::SeqCst);
            tracing::warn!(%fault, "cannot store the catalog");
        }
    }

    pub(super) async fn follow_forever(self: Arc<Self>) {
        let (mut contests, mut last) = (Contests::default(), self.shared.published.borrow().head.clone());
        loop {
            let mut news = self.records.news();
            if let Err(fault) = self.shared.change(|next| self.contest(next, &mut contests)).await {
                tracing::debug!(%fault, "cannot follow the catalog");
                // Nobody else could answer a challenge either.
                contests = Contests::default();
            }
            let now = self.shared.published.borrow().clone();
            self.note_requests(now.head.requests);
            self.loaders.iter().filter(|loader| self.must_look(loader, &last, &now)).for_each(Loader::ask);
            if now.head.configuration.current != last.configuration.current {
                match now.head.configuration.current == self.configuration {
                    true => tracing::info!("this replica's configuration of sources is in force"),
                    false => {
                        tracing::warn!("another replica has a newer configuration of sources, whose catalog is served")
                    }
                }
            }
            last = now.head;
            news.of(HEAD).await;
        }
    }

    fn contest(&self, next: &mut Published, contests: &mut Contests) {
        contests.configuration.step(&mut next.head.configuration, &self.configuration);
        self.claim_if_new(next, false);
        if next.head.configuration.current != self.configuration {
            return;
        }
        for loader in self.loaders.iter().filter(|loader| loader.source.is_local()) {
            if let Some((source, own)) = next.head.source_mut(loader.source.name()).zip(loader.digest()) {
                // The challenger may only have seen a change that this replica has not looked for.
                if source.content.is_challenged() && source.content.current == own {
                    loader.ask();
                }
                contests.by_source.entry(source.name.clone()).or_default().step(&mut source.content, &own);
            }
        }
    }

    /// Whether the change from `last` to `now` is a reason to load a source.
    fn must_look(&self, loader: &Loader, last: &Head, now: &Published) -> bool {
        let name = loader.source.name();
        let (Some(source), before) = (now.head.source(name), last.source(name)) else { return false };
        let has_come_back =
            now.head.configuration.current == self.configuration && last.configuration.current != self.configuration;
        let is_damaged = now.held.get(name).is_some_and(|held| !held.is_whole)
            && before.is_none_or(|before| before.pages != source.pages);
        // This replica's folder may have changed too, and it needs its own copy of the code to run it.
        let differs = loader.source.is_local()
            && before.is_none_or(|before| before.content != source.content)
            && loader.digest().is_some_and(|own| own != source.content.current);
        has_come_back || is_damaged || differs
    }
}
