//! Where the author says that the chart is.

use std::path::PathBuf;

use super::DraftFrom;

#[derive(Debug, PartialEq)]
pub(super) enum Origin {
    /// A folder or a package.
    Local(PathBuf),
    Remote {
        repository: String,
        name: String,
        version: Option<String>,
        plain_http: bool,
    },
}

impl Origin {
    pub(super) fn read(DraftFrom { chart, version, plain_http }: DraftFrom) -> Result<Self, String> {
        let Some((scheme, rest)) = chart.split_once("://") else {
            return match version.is_some() || plain_http {
                true => Err("--version and --plain-http are for a chart in a repository or a registry".to_owned()),
                false => Ok(Self::Local(chart.into())),
            };
        };
        // The address goes into the draft, and into messages.
        if rest.contains(['@', '?', '#']) {
            return Err("the chart's address must hold no user, password, query or digest".to_owned());
        }
        let is_name = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphanumeric())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
                && !name.ends_with(".tgz")
        };
        match rest.trim_end_matches('/').rsplit_once('/') {
            _ if plain_http && scheme != "oci" => Err("--plain-http is for oci://".to_owned()),
            Some((place, name)) if ["oci", "https", "http"].contains(&scheme) && !place.is_empty() && is_name(name) => {
                let (repository, version) = (format!("{scheme}://{place}"), version.map(str::to_owned));
                Ok(Self::Remote { repository, name: name.to_owned(), version, plain_http })
            }
            _ => {
                Err("name the chart as oci://HOST/PATH/NAME or https://REPOSITORY/NAME, and its version with --version"
                    .to_owned())
            }
        }
    }
}
