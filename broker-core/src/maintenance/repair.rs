//! Finding the records that cannot be read, and clearing them.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{BufRead, Seek},
    pin::pin,
};

use futures::TryStreamExt;

use super::backup::{self, Copied, Opened};
use crate::{
    During, Fault, catalog,
    record::{Instance, Record, WithState, keys},
    store::{COPY, Cause, IDENTITY, Keyring, Plain, Selection, Unreadable, Vault, unless_raced},
};

/// No instance or binding needs these.
const DISPOSABLE: [&str; 4] = [keys::CATALOG, keys::REPLICAS, keys::DELETED, keys::SWAPS];

/// What a store holds.
#[derive(Debug, Default)]
pub struct Survey {
    /// How many records each encryption key is needed for.
    pub by_key: BTreeMap<u32, usize>,
    /// The records that cannot be read or used.
    pub unreadable: Vec<Unreadable>,
    /// The services and the chunks of state that some record points at.
    needed: BTreeSet<String>,
}

fn has_needs(key: &str) -> bool {
    key.starts_with(keys::INSTANCES) || key.starts_with(keys::BINDINGS)
}

fn chunks_of(record: &Plain) -> Result<Vec<String>, Fault> {
    if has_needs(&record.key) { Ok(record.parse::<WithState>()?.value.chunk_keys()) } else { Ok(Vec::new()) }
}

/// The keys of the records that this one points at.
fn needs(record: &Plain) -> Result<Vec<String>, Fault> {
    let mut needs = chunks_of(record)?;
    if record.key.starts_with(keys::INSTANCES) {
        needs.push(keys::service(&record.parse::<Record<Instance>>()?.value.subject.setup.service));
    }
    Ok(needs)
}

/// Reads every record, and changes none.
pub async fn survey(vault: &Vault) -> Result<Survey, Fault> {
    let (mut survey, mut users, mut intact) = (Survey::default(), BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    let mut stored = pin!(vault.scan(Selection::Prefix("")));
    while let Some(examined) = stored.try_next().await? {
        match examined {
            Ok(plain) => {
                *survey.by_key.entry(plain.key_number).or_default() += 1;
                needs(&plain)?.into_iter().for_each(|key| users.entry(key).or_default().push(plain.key.clone()));
                intact.extend(Some(plain.key).filter(|key| !has_needs(key)));
            }
            Err(unreadable) => survey.unreadable.push(unreadable),
        }
    }
    let mut dependent = BTreeMap::new();
    for (needed, users) in users.iter().filter(|(needed, _)| !intact.contains(*needed)) {
        let is_reported = survey.unreadable.iter().any(|unreadable| unreadable.key == *needed);
        // A running broker may have written it, or stopped using it, during the listing.
        if !is_reported && (vault.get_sealed(needed).await?.is_some() || !is_still_needed(vault, needed, users).await?)
        {
            continue;
        }
        if !is_reported {
            survey.unreadable.push(Unreadable::new(needed, Cause::Damaged, format!("record {needed} is missing")));
        }
        dependent.extend(users.iter().map(|user| (user, needed)));
    }
    for (user, needed) in dependent {
        survey.unreadable.push(Unreadable::new(user, Cause::Dependent, format!("record {user} needs {needed}")));
    }
    Ok(Survey { needed: users.into_keys().collect(), ..survey })
}

async fn is_still_needed(vault: &Vault, needed: &String, users: &[String]) -> Result<bool, Fault> {
    for user in users {
        if vault.get_plain(user).await?.map(|user| needs(&user)).transpose()?.is_some_and(|all| all.contains(needed)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Clears the damage that costs nothing: it writes again what is known from elsewhere, and removes what nothing needs.
/// Returns the keys.
pub async fn mend(vault: &Vault) -> Result<Vec<String>, Fault> {
    let (survey, mut mended) = (survey(vault).await?, Vec::new());
    // A record that cannot be read now may come back, and need any other.
    let knows_all_users = !survey.unreadable.iter().any(|it| it.cause != Cause::Dependent && has_needs(&it.key));
    let is_unused = |key| knows_all_users && !survey.needed.contains(key);
    let mut listed = None;
    for Unreadable { key, cause, .. } in &survey.unreadable {
        match key.as_str() {
            _ if matches!(cause, Cause::Newer | Cause::Dependent) => continue,
            _ if DISPOSABLE.iter().any(|prefix| key.starts_with(prefix)) => vault.discard(key).await?,
            _ if *cause == Cause::KeyMissing => continue,
            IDENTITY | COPY => drop(vault.keep_identity().await?),
            _ if key.starts_with(keys::IMPORTED) => replace(vault, key, &true).await?,
            _ if key.starts_with(keys::STATE) && is_unused(key) => vault.discard(key).await?,
            _ if key.starts_with(keys::SERVICES) => {
                let listed = match &mut listed {
                    Some(listed) => listed,
                    None => listed.insert(catalog::stored_services(vault).await?),
                };
                match listed.iter().find(|service| keys::service(&service.digest()) == *key) {
                    Some(service) => replace(vault, key, service).await?,
                    None if is_unused(key) => vault.discard(key).await?,
                    None => continue,
                }
            }
            _ => continue,
        }
        mended.push(key.clone());
    }
    Ok(mended)
}

async fn replace(vault: &Vault, key: &str, value: &(impl serde::Serialize + Sync)) -> Result<(), Fault> {
    if let (None, version) = vault.get_intact(key).await? {
        unless_raced(vault.put(key, value, false, version).await)?;
    }
    Ok(())
}

/// Replaces each record whose state is lost with the backup's older copy, if the backup has all that the copy needs.
pub async fn roll_back(vault: &Vault, ring: &Keyring, mut input: impl BufRead + Seek) -> Result<Copied, Fault> {
    let unreadable = survey(vault).await?.unreadable;
    let lost: BTreeSet<_> = unreadable.iter().filter(|it| it.is_lost()).map(|it| &it.key).collect();
    let mut stranded = BTreeMap::new();
    for Unreadable { key, .. } in unreadable.iter().filter(|it| it.cause == Cause::Dependent) {
        let Some(record) = vault.get_plain(key).await? else { continue };
        let chunks = chunks_of(&record)?;
        if chunks.iter().any(|chunk| lost.contains(chunk)) {
            stranded.insert(record.key, (record.version, chunks));
        }
    }
    if stranded.is_empty() {
        return Ok(Copied::default());
    }

    let (mut in_backup, mut copies) = (BTreeSet::new(), Vec::new());
    for line in backup::read(&mut input, ring)? {
        let Ok(Opened { key, json, unfinished, settled }) = line? else { continue };
        in_backup.insert(key.clone());
        if let Some((version, chunks)) = stranded.remove(&key) {
            let is_interrupted = settled.is_some();
            let copy = Plain { key, json: settled.unwrap_or(json), unfinished, version, key_number: 0 };
            copies.push((needs(&copy)?, copy, chunks, is_interrupted));
        }
    }
    copies.retain(|(needs, ..)| needs.iter().all(|key| in_backup.contains(key)));
    let wanted: BTreeSet<_> = copies.iter().flat_map(|(needs, ..)| needs).map(String::as_str).collect();
    input.rewind().during("reading the backup")?;
    let mut copied = backup::restore_some(vault, ring, input, |key| wanted.contains(key)).await?;

    for (needs, Plain { key, json, unfinished, version, .. }, chunks, is_interrupted) in copies {
        if unless_raced(vault.put_json(&key, &json, unfinished, Some(version)).await)?.is_none() {
            continue;
        }
        for chunk in chunks.iter().filter(|chunk| !needs.contains(chunk)) {
            vault.discard(chunk).await?;
        }
        copied.records += 1;
        copied.interrupted.extend(is_interrupted.then(|| key.clone()));
        copied.older.push(key);
    }
    Ok(copied)
}

/// Deletes records for good, each with its state if that can be found. It deletes none unless [`survey`] reports them all.
pub async fn remove(vault: &Vault, keys: &[String]) -> Result<(), Fault> {
    let unreadable = survey(vault).await?.unreadable;
    if let Some(key) = keys.iter().find(|key| !unreadable.iter().any(|unreadable| unreadable.key == **key)) {
        return Err(Fault::new(format!("{key} is not a damaged record, so nothing was removed")));
    }
    for key in keys {
        let record = match vault.get_sealed(key).await? {
            Some(entry) => vault.examine(entry).await?.ok(),
            None => None,
        };
        vault.discard(key).await?;
        for chunk in record.as_ref().map(chunks_of).transpose()?.unwrap_or_default() {
            vault.discard(&chunk).await?;
        }
    }
    Ok(())
}
