//! Finding the records that cannot be read, and clearing them.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
};

use futures::TryStreamExt;

use super::{
    Selection, Unreadable, Vault,
    damage::Cause,
    identity::{COPY, IDENTITY},
    unless_raced,
};
use crate::{
    Fault, catalog,
    record::{Instance, Record, keys},
};

/// A broker makes these again by itself.
const DISPOSABLE: [&str; 3] = [keys::CATALOG, keys::REPLICAS, keys::DELETED];

/// What a store holds.
#[derive(Debug, Default)]
pub struct Survey {
    /// How many records each encryption key is needed for.
    pub by_key: BTreeMap<u32, usize>,
    /// The records that cannot be read or used.
    pub unreadable: Vec<Unreadable>,
    used_services: BTreeSet<String>,
}

/// Reads every record, and changes none.
pub async fn survey(vault: &Vault) -> Result<Survey, Fault> {
    let (mut survey, mut users) = (Survey::default(), BTreeMap::<_, Vec<_>>::new());
    let mut stored = pin!(vault.scan(Selection::Prefix("")));
    while let Some(examined) = stored.try_next().await? {
        match examined {
            Ok(plain) => {
                *survey.by_key.entry(plain.key_number).or_default() += 1;
                if plain.key.starts_with(keys::INSTANCES) {
                    let digest = plain.parse::<Record<Instance>>()?.value.subject.setup.service;
                    users.entry(keys::service(&digest)).or_default().push(plain.key);
                }
            }
            Err(unreadable) => survey.unreadable.push(unreadable),
        }
    }
    for (service, instances) in users {
        let is_missing = vault.get_sealed(&service).await?.is_none();
        if is_missing {
            survey.unreadable.push(Unreadable::new(&service, Cause::Damaged, format!("record {service} is missing")));
        }
        if survey.unreadable.iter().any(|unreadable| unreadable.key == service) {
            let dependent =
                |key: &String| Unreadable::new(key, Cause::Dependent, format!("record {key} needs {service}"));
            survey.unreadable.extend(instances.iter().map(dependent));
        }
        survey.used_services.insert(service);
    }
    Ok(survey)
}

/// Clears the damage that costs nothing: it writes again what is known from elsewhere, and removes what nothing needs.
/// Returns the keys.
pub async fn mend(vault: &Vault) -> Result<Vec<String>, Fault> {
    let (survey, mut mended) = (survey(vault).await?, Vec::new());
    // An instance that cannot be read now may come back, and need any service.
    let knows_all_users =
        !survey.unreadable.iter().any(|it| it.cause != Cause::Dependent && it.key.starts_with(keys::INSTANCES));
    let mut listed = None;
    for Unreadable { key, cause, .. } in &survey.unreadable {
        match key.as_str() {
            _ if matches!(cause, Cause::Newer | Cause::Dependent) => continue,
            _ if DISPOSABLE.iter().any(|prefix| key.starts_with(prefix)) => vault.discard(key).await?,
            _ if *cause == Cause::KeyMissing => continue,
            IDENTITY | COPY => drop(vault.keep_identity().await?),
            _ if key.starts_with(keys::IMPORTED) => replace(vault, key, &true).await?,
            _ if key.starts_with(keys::SERVICES) => {
                let listed = match &mut listed {
                    Some(listed) => listed,
                    None => listed.insert(catalog::stored_services(vault).await?),
                };
                match listed.iter().find(|service| keys::service(&service.digest()) == *key) {
                    Some(service) => replace(vault, key, service).await?,
                    None if knows_all_users && !survey.used_services.contains(key) => vault.discard(key).await?,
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

/// Deletes records for good. It deletes none unless [`survey`] reports them all.
pub async fn remove(vault: &Vault, keys: &[String]) -> Result<(), Fault> {
    let unreadable = survey(vault).await?.unreadable;
    if let Some(key) = keys.iter().find(|key| !unreadable.iter().any(|unreadable| unreadable.key == **key)) {
        return Err(Fault(format!("{key} is not a damaged record, so nothing was removed")));
    }
    for key in keys {
        vault.discard(key).await?;
    }
    Ok(())
}
