//! Mistakes that the types alone do not catch.

use format_names::is_dns_name;

use super::{AccountEntry, AccountType, Config, DaoType, Registry, RegistryType, registries::AuthType};

/// A key below the entry, and what is wrong with it.
type Mistake = (&'static str, String);

fn require(holds: bool, key: &'static str, cause: &str) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err((key, cause.to_owned())) }
}

const DNS_NAME: &str = "expected lower-case letters, digits, `-` and `.`";

impl Config {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        self.check_sections().map_err(|(key, cause)| self.mistake(key, cause))?;
        for (index, registry) in self.registry.iter().enumerate() {
            let is_unique = self.registry[..index].iter().all(|earlier| earlier.name != registry.name);
            let checked =
                require(is_unique, "name", "another registry has this name").and_then(|()| check_registry(registry));
            checked.map_err(|(key, cause)| self.mistake(&format!("registry.{index}.{key}"), cause))?;
        }
        for (index, account) in self.broker.auth.iter().enumerate().filter(|(_, account)| account.is_enabled()) {
            let is_unique = !self.broker.auth[..index]
                .iter()
                .any(|earlier| earlier.is_enabled() && earlier.name() == account.name());
            let checked = require(is_unique, "name", "each account needs a name of its own")
                .and_then(|()| check_account(account));
            checked.map_err(|(key, cause)| self.mistake(&format!("broker.auth.{index}.{key}"), cause))?;
        }
        match self.secrets.iter().position(|rule| !is_dns_name(&rule.secret)) {
            Some(index) => Err(self.mistake(&format!("secrets.{index}.secret"), DNS_NAME)),
            None => Ok(()),
        }
    }

    fn check_sections(&self) -> Result<(), Mistake> {
        let (dao, broker) = (&self.dao, &self.broker);
        require(
            broker.ssl_cert.is_some() == broker.ssl_cert_key.is_some(),
            "broker.ssl_cert",
            "ssl_cert and ssl_cert_key go together",
        )?;
        require(self.openshift.namespace.as_deref().is_none_or(is_dns_name), "openshift.namespace", DNS_NAME)?;
        require(is_dns_name(dao.name()), "dao.name", DNS_NAME)?;
        require(
            dao.key_secret.is_none() || dao.key_directory.is_none(),
            "dao.key_secret",
            "give this or key_directory, not both",
        )?;
        for (key, count) in
            [("sandbox.max_runs", self.sandbox.max_runs), ("sandbox.max_queued", self.sandbox.max_queued)]
        {
            require(count.is_none_or(|count| count.get() <= 1_000_000_000), key, "expected at most 1000000000")?;
        }
        let is_quantity = |amount: &String| {
            let unit = amount.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
            let units = ["", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"];
            units.contains(&unit) && amount[..amount.len() - unit.len()].parse::<f64>().is_ok()
        };
        require(
            self.sandbox.requests.values().all(is_quantity),
            "sandbox.requests",
            "expected amounts such as 10m or 32Mi",
        )?;
        require(
            self.sandbox.limits.values().all(is_quantity),
            "sandbox.limits",
            "expected amounts such as 500m or 1Gi",
        )?;
        if dao.kind == DaoType::Postgres {
            require(dao.postgres_url.is_some(), "dao.postgres_url", "PostgreSQL needs a URL")?;
            require(
                dao.key_secret.is_some() || dao.key_directory.is_some() || self.openshift.namespace.is_some(),
                "dao.type",
                "all replicas must find the same keys; set openshift.namespace, dao.key_secret or dao.key_directory",
            )?;
        }
        if dao.kind == DaoType::Etcd {
            let has_one_address = dao.etcd_host.is_some() == dao.etcd_endpoints.is_empty();
            require(
                has_one_address,
                "dao.etcd_host",
                "etcd needs etcd_host or etcd_endpoints; `type: embedded` needs no server",
            )?;
            require(
                dao.etcd_client_cert.is_some() == dao.etcd_client_key.is_some(),
                "dao.etcd_client_cert",
                "etcd_client_cert and etcd_client_key go together",
            )?;
            require(
                dao.etcd_user.is_some() == dao.etcd_password_file.is_some(),
                "dao.etcd_user",
                "etcd_user and etcd_password_file go together",
            )?;
        }
        Ok(())
    }
}

fn check_registry(registry: &Registry) -> Result<(), Mistake> {
    require(is_dns_name(&registry.name), "name", DNS_NAME)?;
    let has_lists = !registry.white_list.is_empty() || !registry.black_list.is_empty();
    require(
        !has_lists || registry.kind.is_filtered(),
        "type",
        "this type takes no white_list or black_list: all that it holds is served",
    )?;
    require(registry.namespaces.iter().all(|name| is_dns_name(name)), "namespaces", DNS_NAME)?;
    match registry.kind {
        RegistryType::Folder | RegistryType::TemplateFolder | RegistryType::DefinitionFolder => {
            return require(registry.path.is_some(), "path", "a folder needs a path");
        }
        RegistryType::Galaxy => {
            return require(
                false,
                "type",
                "Galaxy no longer lists bundles; build each role into an image, and use apiv2",
            );
        }
        RegistryType::Mock => return require(false, "type", "mock could never run a bundle; use folder"),
        kind if kind.is_in_cluster() => {}
        _ => drop(registry.url().map_err(|cause| ("url", cause))?),
    }
    let is_helm = registry.kind == RegistryType::Helm;
    require(!registry.org.is_empty() || !registry.kind.takes_org(), "org", "this type needs an org")?;
    require(
        !registry.images.is_empty() || registry.kind != RegistryType::RegistryProxy,
        "images",
        "a proxy cannot list, so it needs images",
    )?;
    require(is_helm || registry.plans.is_empty(), "plans", "only helm takes plans")?;
    require(
        !is_helm || !(registry.runner.is_empty() || registry.runner.contains("automationbroker/helm-runner")),
        "runner",
        "name an image built from deploy/bundle-base/helm; the Automation Broker's runner has Helm 2",
    )?;
    for (key, patterns) in [("white_list", &registry.white_list), ("black_list", &registry.black_list)] {
        regex::RegexSet::new(patterns).map_err(|error| (key, error.to_string()))?;
    }
    let is_tag = |tag: &String| tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    require(registry.tag.as_ref().is_none_or(is_tag), "tag", "expected letters, digits, `.`, `_` and `-`")?;
    match registry.auth_type {
        Some(AuthType::Secret | AuthType::File) => {
            require(!registry.auth_name.is_empty(), "auth_name", "this auth_type needs an auth_name")
        }
        _ => require(registry.user.is_empty() == registry.pass.is_none(), "user", "user and pass go together"),
    }
}

fn check_account(account: &AccountEntry) -> Result<(), Mistake> {
    use AccountType::{Basic, Bearer, Certificate, Jwt};
    // The Automation Broker reads a missing `enabled` as false.
    require(account.enabled.is_some() || account.name.is_some(), "enabled", "say enabled: true or enabled: false")?;
    let keys: [(_, _, &[_]); 7] = [
        ("directory", account.directory.is_some(), &[Basic]),
        ("subjects", account.subjects.is_some(), &[Bearer, Jwt, Certificate]),
        ("issuer", account.issuer.is_some(), &[Jwt]),
        ("audience", account.audience.is_some(), &[Jwt]),
        ("jwks_url", account.jwks_url.is_some(), &[Jwt]),
        ("jwks_file", account.jwks_file.is_some(), &[Jwt]),
        ("ca_file", account.ca_file.is_some(), &[Certificate]),
    ];
    for (key, is_set, types) in keys {
        require(!is_set || types.contains(&account.kind), key, "this type of account does not take this key")?;
    }
    match account.kind {
        Basic => require(
            account.name.is_none() || account.directory.is_some(),
            "directory",
            "a named basic account needs a directory",
        ),
        Bearer => Ok(()),
        Certificate => {
            require(account.ca_file.is_some(), "ca_file", "a certificate account needs a ca_file")?;
            require(
                account.subjects.is_some(),
                "subjects",
                "list the common names, or \"*\" for all that the authority signs",
            )
        }
        Jwt => {
            require(account.issuer.is_some(), "issuer", "a jwt account needs an issuer")?;
            require(
                account.audience.is_some() || account.subjects.is_some(),
                "audience",
                "without an audience or subjects, all of the issuer's tokens would pass",
            )?;
            require(
                account.jwks_url.is_some() != account.jwks_file.is_some(),
                "jwks_url",
                "give either jwks_url or jwks_file",
            )?;
            let is_safe = |url: url::Url| {
                url.scheme() == "https" || matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
            };
            require(
                account.jwks_url.as_ref().is_none_or(|url| url.parse().is_ok_and(is_safe)),
                "jwks_url",
                "expected an https URL",
            )
        }
    }
}
