//! The configured accounts. With none, the cluster's bearer tokens are the only way in.

use std::path::Path;

use broker_core::Account;
use broker_http::{Accounts, Credential, Jwt, KeySet};

use crate::{
    backends::Platform,
    config::{AccountEntry, AccountType, Config},
};

const CLASSIC_FOLDER: &str = "/var/run/asb-auth";

pub(crate) fn build(config: &Config, platform: Option<&Platform>) -> anyhow::Result<Accounts> {
    let one = |key: String, entry: &AccountEntry| {
        credential(entry, platform)
            .map(|credential| (account(config, entry), credential))
            .map_err(|error| config.mistake(&key, error))
    };
    let enabled = config.broker.auth.iter().enumerate().filter(|(_, entry)| entry.is_enabled());
    let mut built = enabled.map(|(index, entry)| one(format!("broker.auth.{index}"), entry));
    let (account, credential) =
        built.next().unwrap_or_else(|| one("broker.auth".to_owned(), &AccountEntry::default()))?;
    built.try_fold(Accounts::new(account, credential), |all, next| {
        next.map(|(account, credential)| all.and(account, credential))
    })
}

fn account(config: &Config, entry: &AccountEntry) -> Account {
    let account = Account {
        name: entry.name().to_owned(),
        namespaces: entry.namespaces.clone(),
        services: entry.services.clone(),
        asserts_identity: false,
        auto_escalate: entry.auto_escalate.unwrap_or(config.broker.auto_escalate),
    };
    let is_classic = entry.name.is_none()
        && matches!(entry.kind, AccountType::Basic | AccountType::Bearer)
        && !account.is_confined();
    Account { asserts_identity: entry.assert_identity.unwrap_or(is_classic), ..account }
}

fn credential(entry: &AccountEntry, platform: Option<&Platform>) -> anyhow::Result<Credential> {
    Ok(match entry.kind {
        AccountType::Basic => Credential::basic_files(entry.directory.as_deref().unwrap_or(Path::new(CLASSIC_FOLDER)))?,
        AccountType::Bearer => {
            let platform = platform.ok_or_else(|| anyhow::anyhow!("bearer tokens need a cluster"))?;
            Credential::bearer(platform.authorizer(), entry.subjects.clone())
        }
        AccountType::Jwt => Credential::jwt(Jwt {
            keys: entry
                .jwks_file
                .clone()
                .map_or_else(|| KeySet::Url(entry.jwks_url.clone().unwrap_or_default()), KeySet::File),
            issuer: entry.issuer.clone().unwrap_or_default(),
            audience: entry.audience.clone(),
            subjects: entry.subjects.clone(),
        })?,
        AccountType::Certificate => Credential::certificate(
            &entry.ca_file.clone().unwrap_or_default(),
            entry.subjects.clone().unwrap_or_default(),
        )?,
    })
}
