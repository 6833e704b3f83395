//! What a value's name suggests that it is for.

use format_json::items;
use serde_json::Value;

use super::{
    chart::Chart,
    keys::{Key, words},
};

const PASSWORDS: &[&str] = &["password", "passwords", "passwd", "pass", "pwd", "requirepass"];
const TOKENS: &[&str] = &["cookie", "key", "passphrase", "salt", "secret", "token"];
const USERS: &[&str] = &["user", "users", "username", "usernames", "superuser", "owner"];
const DATABASES: &[&str] = &["database", "databases", "db", "dbname"];
const ADMINS: &[&str] = &["admin", "administrator", "elastic", "postgres", "root", "sa", "superuser"];
/// Words that do not say whose login it is.
const FILLERS: &[&str] = &[
    "acl",
    "app",
    "application",
    "auth",
    "authentication",
    "basic",
    "client",
    "config",
    "configuration",
    "create",
    "credentials",
    "custom",
    "default",
    "enable",
    "enabled",
    "env",
    "init",
    "initdb",
    "initial",
    "name",
    "rbac",
    "sasl",
    "secret",
    "secrets",
    "security",
    "settings",
    "use",
];
const ENGINES: &[&str] = &["mariadb", "mongo", "mongodb", "mysql", "postgresql", "rabbitmq", "redis", "valkey"];
/// These name something that exists already, or a login to another system.
pub(super) const FOREIGN: &[&str] = &[
    "aws", "azure", "email", "existing", "external", "gcs", "git", "global", "google", "image", "import", "ldap",
    "mail", "oauth", "oidc", "previous", "proxy", "recovery", "ref", "registry", "remote", "restore", "s3", "smtp",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    Password,
    /// Another secret, or the name of one.
    Token,
    User,
    Database,
    /// It is off, and may turn a login on.
    Switch,
}

/// Whose value it is. An earlier one is the better login for a binding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Client,
    Admin,
    /// Replication, metrics, a dependency and the like.
    Internal,
    Foreign,
}

pub(super) struct Candidate<'a> {
    pub(super) key: &'a Key,
    pub(super) role: Role,
    pub(super) owner: Owner,
    /// The words that tell it from others of its role, such as `root`.
    pub(super) qualifier: Vec<String>,
}

/// Whether a value with this name may be one that a draft must not copy.
pub(super) fn may_be_secret(name: &str) -> bool {
    words(name).iter().any(|word| PASSWORDS.contains(&word.as_str()) || TOKENS.contains(&word.as_str()))
}

/// An object store's names for a user and a password. Alone, a `secretKey` mostly names a key of a Secret.
fn role_in_key_pair(key: &Key, all: &[Key]) -> Option<Role> {
    let (role, other) = match key.name() {
        "accessKey" => (Role::User, "secretKey"),
        "secretKey" => (Role::Password, "accessKey"),
        _ => return None,
    };
    (key.takes_text() && all.iter().any(|it| it.name() == other && it.parent() == key.parent())).then_some(role)
}

fn role(key: &Key) -> Option<Role> {
    let (own, all) = (words(key.name()), key.words());
    let (last, before) = all.split_last().map(|(last, before)| (last.as_str(), before.last()))?;
    if key.default == false {
        return (last == "enabled" || PASSWORDS.contains(&last) || own.contains(&"auth".to_owned()))
            .then_some(Role::Switch);
    }
    // An empty `users` is mostly a list of objects.
    let is_list = key.default.is_array() && last.ends_with('s');
    let takes_texts = is_list && items(&key.default).first().map_or(last != "users", Value::is_string);
    let last = if last == "name" { before?.as_str() } else { last };
    let roles = [(PASSWORDS, Role::Password), (TOKENS, Role::Token), (USERS, Role::User), (DATABASES, Role::Database)];
    let (_, role) = roles.into_iter().find(|(names, _)| names.contains(&last))?;
    let names_a_secret = matches!(role, Role::Password | Role::Token) && all.last().is_some_and(|word| word == "name");
    ((key.takes_text() || takes_texts) && !names_a_secret).then_some(role)
}

/// To a chart that `is_store` itself, a database's login is its own. To any other it is another system's.
pub(super) fn candidates(chart: &Chart, is_store: bool) -> Vec<Candidate<'_>> {
    let own_words = words(&chart.name);
    let candidate = |key| {
        let in_pair = role_in_key_pair(key, &chart.keys);
        let role = in_pair.or_else(|| role(key))?;
        let is_filler = |word: &str| {
            [PASSWORDS, USERS, FILLERS].iter().any(|list| list.contains(&word))
                || in_pair.is_some() && ["access", "key"].contains(&word)
                || own_words.iter().any(|own| own == word)
                || is_store && (DATABASES.contains(&word) || ENGINES.contains(&word))
        };
        let mut qualifier = key.words();
        qualifier.retain(|word| ADMINS.contains(&word.as_str()) || !is_filler(word));
        qualifier.dedup();
        let has = |list: &[&str]| qualifier.iter().any(|word| list.contains(&word.as_str()));
        let owner = match () {
            () if has(FOREIGN) => Owner::Foreign,
            () if key.path.first().is_some_and(|first| chart.dependencies.contains(first)) => Owner::Internal,
            () if !is_store && (has(DATABASES) || has(ENGINES) || has(&["postgres"])) => Owner::Foreign,
            () if qualifier.is_empty() => Owner::Client,
            () if qualifier.iter().all(|word| ADMINS.contains(&word.as_str())) => Owner::Admin,
            () => Owner::Internal,
        };
        (owner != Owner::Foreign).then_some(Candidate { key, role, owner, qualifier })
    };
    let mut found: Vec<_> = chart.keys.iter().filter_map(candidate).collect();
    found.sort_by_key(|it| (it.owner, !it.key.is_declared, it.key.default.is_array(), it.key.path.len()));
    found
}
