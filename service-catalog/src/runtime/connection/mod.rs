//! From a broker object to a client: its login, its trust and the addresses that it may have.

mod addresses;
mod reach;

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex, Weak},
};

use broker_core::{Redactor, lock};
use client_osb::{Client, Endpoint, Login};
use client_tls::Trust;
use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use url::Url;

use self::addresses::AddressResolver;
use crate::{
    api::{Broker, Key, Reason, Spec},
    runtime::{Context, Outcome, ReconcileError, Work, blocked, copies},
};

const LARGE_REPLIES_AT_ONCE: usize = 2;

/// One client for each broker, so that its limit on open calls holds across all its instances.
#[derive(Default)]
pub(crate) struct Connections {
    clients: Mutex<HashMap<Key, (Origin, Client)>>,
    resolver: AddressResolver,
    /// By namespace, so that a tenant's brokers together cannot fill the memory, nor keep another's waiting.
    large_replies: Mutex<HashMap<Option<String>, Weak<Semaphore>>>,
}

/// What a client was made from: the broker's uid and generation, its login and its addresses.
type Origin = (String, i64, Login, Option<Vec<SocketAddr>>);

/// The content of a broker's Secret.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Account {
    /// The Secret that it came from. A copy stands in for no other.
    source: String,
    /// That Secret's resource version.
    pub(crate) version: String,
    username: Option<String>,
    secret: Option<String>,
}

impl Account {
    fn login(&self) -> Login {
        match (self.username.clone(), self.secret.clone()) {
            (Some(username), Some(password)) => Login::Basic { username, password },
            (None, Some(token)) => Login::Bearer(token),
            (_, None) => Login::Anonymous,
        }
    }

    pub(crate) fn hide_from(&self, redactor: &mut Redactor) {
        let Some(secret) = &self.secret else { return };
        redactor.add(secret);
        self.username.iter().for_each(|username| redactor.add(&format!("{username}:{secret}")));
    }

    pub(crate) async fn keep(&self, context: &Context, broker: &Broker) -> Outcome {
        if self.secret.is_some() { copies::keep(context, broker, self).await } else { Ok(()) }
    }
}

pub(crate) async fn read_login(context: &Context, broker: &Broker) -> Outcome<Account> {
    let Some(key) = broker.secret() else { return Ok(Account::default()) };
    let unusable = |cause: String| blocked(Reason::ErrorGettingAuthCredentials, format!("{key} {cause}"));
    let secret: Secret = context.objects.get(&key).await?.ok_or_else(|| unusable("does not exist".to_owned()))?;
    let entry = |name: &str| {
        let text = secret.data.as_ref().and_then(|data| str::from_utf8(&data.get(name)?.0).ok());
        // A value made from a file usually ends in a line break that is no part of it.
        let text = text.map(|text| Some(text.trim_end_matches(['\r', '\n']).to_owned()));
        text.ok_or_else(|| unusable(format!("has no text under the key {name}")))
    };
    let (username, text) = match broker.spec.auth_info.as_ref().is_some_and(|auth| auth.basic.is_some()) {
        true => (entry("username")?, entry("password")?),
        false => (None, entry("token")?),
    };
    let version = secret.metadata.resource_version.unwrap_or_default();
    Ok(Account { source: key.to_string(), version, username, secret: text })
}

/// A client for the broker of an instance or a binding. A deletion may use the kept copy of a lost Secret.
pub(crate) async fn connect<S: Spec + Default, D: Default + Serialize>(
    work: &mut Work<'_, S, D>,
    broker: &Key,
) -> Outcome<(Client, Broker)> {
    let (context, missing) =
        (work.context, || blocked(Reason::ReferencesNonexistentBroker, format!("{broker} does not exist")));
    let broker: Broker = context.objects.get(broker).await?.ok_or_else(missing)?;
    let account = match read_login(context, &broker).await {
        Err(error @ ReconcileError::Blocked(_)) if work.is_deleted() => {
            let copy = copies::load(context, &broker).await?;
            let source = broker.secret().map(|key| key.to_string());
            copy.filter(|copy: &Account| Some(&copy.source) == source.as_ref()).ok_or(error)?
        }
        account => account?,
    };
    account.hide_from(&mut work.redactor);
    work.give_up_turn();
    let client = context.connections.client(context, &broker, &account).await?;
    Ok((client.with_version(&broker.status.osb_version), broker))
}

pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("spec.url is not a URL: {error}"))?;
    let is_usable = matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
    if is_usable { Ok(url) } else { Err("spec.url must start with https:// or http://, and have no query".to_owned()) }
}

impl Connections {
    pub(crate) async fn client(&self, context: &Context, broker: &Broker, account: &Account) -> Outcome<Client> {
        let settings = &context.settings;
        let unusable = |cause: String| blocked(Reason::ErrorFetchingCatalog, cause);
        let url = parse_url(&broker.spec.url).map_err(unusable)?;
        let addresses = match broker.namespace().filter(|_| !reach::is_allowed(&url, &settings.allowed_broker_hosts)) {
            Some(namespace) => Some(self.resolver.addresses(&context.objects, &url, namespace).await?),
            None => None,
        };
        let origin = (broker.uid().to_owned(), broker.generation(), account.login(), addresses.clone());
        if let Some((_, client)) = lock(&self.clients).get(&broker.key()).filter(|(known, _)| *known == origin) {
            return Ok(client.clone());
        }
        let trust = match &broker.spec.ca_bundle.0[..] {
            _ if broker.spec.insecure_skip_tls_verify => Ok(Trust::anyone()),
            [] => Trust::system().and_pem(&settings.broker_authorities),
            bundle => Trust::nobody().and_pem(bundle),
        };
        let trust = trust.map_err(|_| unusable("spec.caBundle holds no certificate in PEM".to_owned()))?;
        let endpoint = Endpoint {
            url,
            login: account.login(),
            trust,
            addresses,
            timeout: settings.broker_timeout,
            large_replies: self.large_replies(broker),
        };
        let client = Client::new(endpoint).map_err(|error| unusable(error.to_string()))?;
        lock(&self.clients).insert(broker.key(), (origin, client.clone()));
        Ok(client)
    }

    fn large_replies(&self, broker: &Broker) -> Arc<Semaphore> {
        let mut all = lock(&self.large_replies);
        let scope = broker.key().namespace;
        all.retain(|_, permits| permits.strong_count() > 0);
        let permits =
            all.get(&scope).and_then(Weak::upgrade).unwrap_or_else(|| Semaphore::new(LARGE_REPLIES_AT_ONCE).into());
        all.insert(scope, Arc::downgrade(&permits));
        permits
    }

    pub(crate) fn forget(&self, broker: &Key) {
        lock(&self.clients).remove(broker);
    }
}
