//! The ways in which registries list their repositories.

use std::collections::HashSet;

use broker_core::{During, Fault};
use format_json::{items, most_values, text};
use format_names::released_version;
use reqwest::{StatusCode, header::LINK};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use url::{Url, form_urlencoded::byte_serialize};

use crate::{
    Credentials, Listing,
    session::{Reply, Session, send},
};

const MAX_NAMES: usize = 100_000;
const MAX_PAGES: usize = 10_000;
/// Of all names and links.
const MAX_LIST_BYTES: usize = 16 << 20;
const MAX_PAGE_VALUES: usize = 250_000;

pub(crate) enum Unlisted {
    /// The registry does not list, or not for this user.
    Refused(Fault),
    Failed(Fault),
}

impl From<Fault> for Unlisted {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

fn escape(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

fn field<'a>(list: &'a Value, name: &'a str) -> impl Iterator<Item = String> + 'a {
    items(list).iter().map(move |item| text(if name.is_empty() { item } else { &item[name] }).to_owned())
}

/// Keeps only a link's path and query: a registry behind a proxy may name its inner host.
fn on_same_host(current: &Url, link: &str) -> Option<Url> {
    let (linked, mut next) = (current.join(link).ok()?, current.clone());
    next.set_path(linked.path());
    next.set_query(linked.query());
    Some(next)
}

fn next_link(reply: &Reply) -> Option<&str> {
    let mut links = reply
        .headers
        .get_all(LINK)
        .iter()
        .filter_map(|header| header.to_str().ok())
        .flat_map(|header| header.split('<'));
    links.find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        parameters.split([';', ',']).any(|parameter| parameter.replace(['"', ' '], "") == "rel=next").then_some(target)
    })
}

/// Follows pages. `read` gives a page's names and, unless a `Link` header does, the link to the next.
async fn pages<F: Future<Output = Result<Reply, Fault>>>(
    first: Result<Url, url::ParseError>,
    get: impl Fn(Url) -> F,
    read: impl Fn(&Value) -> (Vec<String>, Option<String>),
) -> Result<Vec<String>, Unlisted> {
    let (mut names, mut visited, mut next) = (Vec::new(), HashSet::new(), Some(first.during("listing")?));
    let too_long =
        || Fault::new(format!("the registry's list is longer than {MAX_NAMES} names or {} MiB", MAX_LIST_BYTES >> 20));
    let mut bytes = 0;
    while let Some(url) = next {
        if !visited.insert(url.clone()) || visited.len() > MAX_PAGES {
            return Err(Fault::new(format!("the registry's list loops, or has more than {MAX_PAGES} pages")).into());
        }
        let reply = get(url.clone()).await?;
        let (link, is_refusal) = (
            next_link(&reply).map(str::to_owned),
            reply.status.is_client_error() && reply.status != StatusCode::TOO_MANY_REQUESTS,
        );
        let body = reply.success("a list").map_err(if is_refusal { Unlisted::Refused } else { Unlisted::Failed })?;
        if most_values(&body) > MAX_PAGE_VALUES {
            return Err(too_long().into());
        }
        let (found, in_body) =
            read(&serde_json::from_slice(&body).during("reading the registry's list").map_err(Unlisted::Refused)?);
        bytes += url.as_str().len() + found.iter().map(String::len).sum::<usize>();
        names.extend(found);
        if names.len() > MAX_NAMES || bytes > MAX_LIST_BYTES {
            return Err(too_long().into());
        }
        next = link.or(in_body).filter(|link| !link.is_empty()).and_then(|link| on_same_host(&url, &link));
    }
    Ok(names)
}

async fn docker_hub_token(session: &Session<'_>, api: &Url) -> Result<Option<String>, Fault> {
    let login = match &session.credentials {
        Some(Credentials::Password(user, password)) => json!({"identifier": user, "secret": password.expose_secret()}),
        Some(Credentials::Token(_)) => {
            return Err(Fault::new("Docker Hub takes an access token as the password of its user"));
        }
        None => return Ok(None),
    };
    let request = session.client.post(api.join("/v2/auth/token").during("signing in")?).json(&login);
    let reply: Value =
        serde_json::from_slice(&send(request).await?.success("Docker Hub's API")?).during("signing in")?;
    Ok(Some(text(&reply["access_token"]).to_owned()))
}

/// The names that the registry lists under `prefix`, without it.
pub(crate) async fn repositories(
    session: &Session<'_>,
    listing: &Listing,
    prefix: &str,
) -> Result<Vec<String>, Unlisted> {
    let in_registry =
        |url: Url| async move { session.get(url.as_str(), "registry:catalog:*", "application/json").await };
    let with_token = |token: Option<String>| {
        move |url: Url| send(token.iter().fold(session.client.get(url), |request, token| request.bearer_auth(token)))
    };
    match listing {
        Listing::None => Ok(Vec::new()),
        Listing::Catalog => {
            let read = |page: &Value| {
                (
                    field(&page["repositories"], "")
                        .filter_map(|name| Some(name.strip_prefix(prefix)?.to_owned()))
                        .collect(),
                    None,
                )
            };
            pages(session.url.join("/v2/_catalog"), in_registry, read).await
        }
        Listing::Search => {
            pages(session.url.join("/v1/search?q=%22*-apb%22"), in_registry, |page| {
                (field(&page["results"], "name").collect(), None)
            })
            .await
        }
        Listing::DockerHub { api, organization } => {
            let first = api.join(&format!("/v2/namespaces/{}/repositories?page_size=100", escape(organization)));
            let read = |page: &Value| {
                (
                    field(&page["results"], "name").map(|name| format!("{organization}/{name}")).collect(),
                    Some(text(&page["next"]).to_owned()),
                )
            };
            pages(first, with_token(docker_hub_token(session, api).await?), read).await
        }
        Listing::Quay => {
            let first = format!("/api/v1/repository?public=true&namespace={}", escape(prefix.trim_end_matches('/')));
            let next =
                |page: &Value| page["next_page"].as_str().map(|token| format!("{first}&next_page={}", escape(token)));
            let token = session.quay_token().map(str::to_owned);
            pages(session.url.join(&first), with_token(token), |page| {
                (field(&page["repositories"], "name").collect(), next(page))
            })
            .await
        }
    }
}

/// The tag of a repository's newest release, if it has any.
pub(crate) async fn newest_version(session: &Session<'_>, repository: &str) -> Result<Option<String>, Fault> {
    let get = |url: Url| async move {
        session.get(url.as_str(), &crate::images::scope(repository), "application/json").await
    };
    let listed = pages(session.url.join(&format!("/v2/{repository}/tags/list")), get, |page| {
        (field(&page["tags"], "").collect(), None)
    })
    .await;
    let tags = listed.map_err(|(Unlisted::Refused(fault) | Unlisted::Failed(fault))| fault)?;
    Ok(tags.into_iter().filter_map(|tag| Some((released_version(&tag)?, tag))).max().map(|(_, tag)| tag))
}
