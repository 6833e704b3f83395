//! An entry of `registry`.

use std::{collections::BTreeMap, path::PathBuf};

use secrecy::SecretString;
use serde::Deserialize;

use super::sections::optional;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Registry {
    #[serde(rename = "type")]
    pub(crate) kind: RegistryType,
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) url: String,
    #[serde(default, deserialize_with = "optional")]
    pub(crate) path: Option<PathBuf>,
    #[serde(default, deserialize_with = "optional")]
    pub(crate) tag: Option<String>,
    #[serde(default)]
    pub(crate) images: Vec<String>,
    #[serde(default)]
    pub(crate) white_list: Vec<String>,
    #[serde(default)]
    pub(crate) black_list: Vec<String>,
    #[serde(default)]
    pub(crate) auth_type: Option<AuthType>,
    #[serde(default)]
    pub(crate) auth_name: String,
    #[serde(default)]
    pub(crate) user: String,
    #[serde(default, deserialize_with = "optional")]
    pub(crate) pass: Option<SecretString>,
    #[serde(default, deserialize_with = "optional")]
    pub(crate) token: Option<SecretString>,
    #[serde(default, deserialize_with = "optional")]
    pub(crate) ca_file: Option<PathBuf>,
    #[serde(default)]
    pub(crate) skip_verify_tls: bool,
    #[serde(default)]
    pub(crate) fail_on_error: bool,
    #[serde(default)]
    pub(crate) org: String,
    #[serde(default)]
    pub(crate) runner: String,
    #[serde(default)]
    pub(crate) plans: BTreeMap<String, BTreeMap<String, serde_json::Value>>,
    #[serde(default)]
    plain_http: bool,
    #[serde(default)]
    pub(crate) namespaces: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RegistryType {
    #[serde(alias = "openshift", alias = "partner_rhcc")]
    Apiv2,
    Dockerhub,
    Folder,
    Galaxy,
    Helm,
    LocalOpenshift,
    Mock,
    Quay,
    RegistryProxy,
    Rhcc,
    TemplateConfigmap,
    TemplateFolder,
    TemplateOpenshift,
    // Replicas compare types by their places here, so new ones go last.
    DefinitionConfigmap,
    DefinitionFolder,
}

impl RegistryType {
    /// Whether it serves only what its white list names. The others hold what an operator put there for the broker.
    pub(super) fn is_filtered(self) -> bool {
        !matches!(
            self,
            Self::Folder
                | Self::TemplateFolder
                | Self::TemplateConfigmap
                | Self::DefinitionFolder
                | Self::DefinitionConfigmap
        )
    }

    pub(super) fn takes_org(self) -> bool {
        matches!(self, Self::Dockerhub | Self::Quay)
    }

    pub(crate) fn is_in_cluster(self) -> bool {
        matches!(
            self,
            Self::LocalOpenshift | Self::TemplateConfigmap | Self::TemplateOpenshift | Self::DefinitionConfigmap
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AuthType {
    #[serde(alias = "")]
    Config,
    Secret,
    File,
}

impl Registry {
    /// A folder of bundles that run as local processes.
    pub(crate) fn folder(name: &str, path: PathBuf) -> Self {
        Self {
            kind: RegistryType::Folder,
            name: name.to_owned(),
            url: String::new(),
            path: Some(path),
            tag: None,
            images: Vec::new(),
            white_list: Vec::new(),
            black_list: Vec::new(),
            auth_type: None,
            auth_name: String::new(),
            user: String::new(),
            pass: None,
            token: None,
            ca_file: None,
            skip_verify_tls: false,
            fail_on_error: true,
            org: String::new(),
            runner: String::new(),
            plans: BTreeMap::new(),
            plain_http: false,
            namespaces: Vec::new(),
        }
    }

    pub(crate) fn tag(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }

    pub(crate) fn filter(&self) -> Result<broker_core::Filter, regex::Error> {
        broker_core::Filter::new(&self.white_list, &self.black_list)
    }

    pub(crate) fn namespaces_or(&self, default: &str) -> Vec<String> {
        if self.namespaces.is_empty() { vec![default.to_owned()] } else { self.namespaces.clone() }
    }

    /// For charts at `oci://HOST/PATH`, what their repositories start with.
    pub(crate) fn oci_prefix(&self) -> Option<String> {
        let rest = self.url.strip_prefix("oci://").filter(|_| self.kind == RegistryType::Helm)?;
        Some(rest.split('/').skip(1).filter(|part| !part.is_empty()).map(|part| format!("{part}/")).collect())
    }

    fn has_credentials(&self) -> bool {
        self.pass.is_some() || self.token.is_some() || !self.auth_name.is_empty()
    }

    /// As in the Automation Broker, a URL without a scheme is plain HTTP, and Docker Hub's is fixed.
    pub(crate) fn url(&self) -> Result<url::Url, String> {
        let text = match (self.kind, self.url.split_once("://")) {
            (RegistryType::Dockerhub, _) => "https://registry-1.docker.io".to_owned(),
            (RegistryType::Quay, None) if self.url.is_empty() => "https://quay.io".to_owned(),
            (RegistryType::Helm, Some(("oci", rest))) => format!(
                "http{}://{}",
                if self.plain_http { "" } else { "s" },
                rest.split('/').next().unwrap_or_default()
            ),
            (_, Some(_)) => self.url.clone(),
            (_, None) if self.has_credentials() => {
                return Err("start it with https://, or with http:// to send the credentials unencrypted".to_owned());
            }
            (_, None) => format!("http://{}", self.url),
        };
        let may_have_path =
            |url: &url::Url| self.kind == RegistryType::Helm || ["/", "/v2", "/v2/"].contains(&url.path());
        match url::Url::parse(&text) {
            Ok(url) if url.password().is_some() || !url.username().is_empty() => {
                Err("put credentials in user and pass".to_owned())
            }
            Ok(url) if url.host_str() == Some("kubernetes-charts.storage.googleapis.com") => {
                Err("this repository has closed; its archive is https://charts.helm.sh/stable".to_owned())
            }
            Ok(url) if ["http", "https"].contains(&url.scheme()) && may_have_path(&url) => Ok(url),
            _ => Err("expected a URL such as https://registry.example:5000, without a path".to_owned()),
        }
    }
}
