//! Finding the account behind a request.

mod basic;
#[cfg(feature = "server")]
mod certificate;
#[cfg(feature = "jwt")]
mod jwt;

use std::{path::Path, sync::Arc};

use axum::http::{header, request::Parts};
use broker_core::{Account, Authorizer, Caller, Fault, Refusal, matches_any};
#[cfg(feature = "server")]
pub(crate) use certificate::{PeerChain, verifier};
#[cfg(feature = "jwt")]
pub use jwt::{Jwt, KeySet};

/// How an account's holder proves it.
pub struct Credential(Kind);

enum Kind {
    Basic(basic::Basic),
    Bearer {
        authorizer: Arc<dyn Authorizer>,
        users: Option<Vec<String>>,
    },
    #[cfg(feature = "jwt")]
    Jwt(jwt::Verifier),
    #[cfg(feature = "server")]
    Certificate(certificate::Issued),
}

impl Credential {
    /// A fixed user name and password.
    pub fn basic(username: &str, password: &str) -> Self {
        Self(Kind::Basic(basic::Basic::fixed(username, password)))
    }

    /// The files `username` and `password` in a folder, reloaded when they change.
    pub fn basic_files(folder: &Path) -> Result<Self, Fault> {
        basic::Basic::files(folder).map(Kind::Basic).map(Self)
    }

    /// A token that `authorizer` accepts, of one of `users` if they are given.
    pub fn bearer(authorizer: Arc<dyn Authorizer>, users: Option<Vec<String>>) -> Self {
        Self(Kind::Bearer { authorizer, users })
    }

    /// A signed JSON Web Token.
    #[cfg(feature = "jwt")]
    pub fn jwt(jwt: Jwt) -> Result<Self, Fault> {
        jwt::Verifier::new(jwt).map(Kind::Jwt).map(Self)
    }

    /// A client certificate from the authorities in a PEM file, with one of these common names.
    #[cfg(feature = "server")]
    pub fn certificate(authorities: &Path, common_names: Vec<String>) -> Result<Self, Fault> {
        certificate::Issued::new(authorities, common_names).map(Kind::Certificate).map(Self)
    }
}

/// One or more accounts. A request belongs to the first whose credential it has.
pub struct Accounts(Vec<(Arc<Account>, Kind)>);

impl Accounts {
    /// The first account.
    pub fn new(account: Account, credential: Credential) -> Self {
        Self(Vec::new()).and(account, credential)
    }

    /// Adds an account.
    pub fn and(mut self, account: Account, credential: Credential) -> Self {
        self.0.push((Arc::new(account), credential.0));
        self
    }

    /// The files of the authorities whose client certificates TLS must ask for.
    #[cfg(feature = "server")]
    pub fn client_authorities(&self) -> Vec<std::path::PathBuf> {
        let file = |(_, kind): &(_, Kind)| {
            if let Kind::Certificate(issued) = kind { Some(issued.file.clone()) } else { None }
        };
        self.0.iter().filter_map(file).collect()
    }

    /// An `Authorization` header, if there is one, decides alone. A bearer token is reviewed
    /// against the request's path with `prefix` before it.
    pub(crate) async fn authenticate(&self, request: &Parts, prefix: &str) -> Result<Caller, Refusal> {
        let Some(authorization) = request.headers.get(header::AUTHORIZATION) else {
            #[cfg(feature = "server")]
            if let Some(chain) = request.extensions.get::<PeerChain>() {
                return self.first(|kind| matches!(kind, Kind::Certificate(issued) if issued.accepts(chain)));
            }
            return Err(Refusal::Unauthenticated);
        };
        match authorization.to_str().ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
                let presented = basic::Fingerprint::of_header(encoded.trim()).ok_or(Refusal::Unauthenticated)?;
                self.first(|kind| matches!(kind, Kind::Basic(basic) if basic.accepts(&presented)))
            }
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                // Boxed, so that other requests do not carry its large future.
                Box::pin(self.bearer(token.trim(), request, prefix)).await
            }
            _ => Err(Refusal::Unauthenticated),
        }
    }

    fn first(&self, matches: impl Fn(&Kind) -> bool) -> Result<Caller, Refusal> {
        let account = self.0.iter().find(|(_, kind)| matches(kind));
        account.map(|(account, _)| Caller::new(account.clone())).ok_or(Refusal::Unauthenticated)
    }

    /// The accounts of the issuer that a token names.
    #[cfg(feature = "jwt")]
    fn of_issuer(&self, token: &str) -> Vec<(&Arc<Account>, &jwt::Verifier)> {
        let issuer = jwt::claimed_issuer(token);
        let accounts = self.0.iter().filter_map(|(account, kind)| match kind {
            Kind::Jwt(verifier) if Some(verifier.issuer()) == issuer.as_deref() => Some((account, verifier)),
            _ => None,
        });
        accounts.collect()
    }

    async fn bearer(&self, token: &str, request: &Parts, prefix: &str) -> Result<Caller, Refusal> {
        #[cfg(feature = "jwt")]
        if let accounts @ [_, ..] = self.of_issuer(token).as_slice() {
            for &(account, verifier) in accounts {
                if verifier.accepts(token).await? {
                    return Ok(Caller::new(account.clone()));
                }
            }
            // A token of a configured issuer is not shown to the cluster.
            return Err(Refusal::Unauthenticated);
        }
        let (verb, path) = (request.method.as_str().to_lowercase(), format!("{prefix}{}", request.uri.path()));
        for (account, kind) in &self.0 {
            if let Kind::Bearer { authorizer, users } = kind {
                let user = authorizer.identify(&token.into(), &verb, &path).await?;
                if users.as_ref().is_none_or(|users| matches_any(users, &user.username)) {
                    return Ok(Caller { token_user: Some(user), ..Caller::new(account.clone()) });
                }
            }
        }
        Err(Refusal::Unauthenticated)
    }
}
