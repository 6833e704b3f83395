//! What cannot be learnt from the cluster: the `cluster` section, and the same as flags.

use std::collections::BTreeMap;

use format_names::is_dns_name;
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DistributionName {
    Kubernetes,
    Openshift,
}

#[derive(Clone, Copy, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ControllerName {
    IngressNginx,
    Haproxy,
    Traefik,
    Contour,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ClusterSettings {
    pub(crate) distribution: Option<DistributionName>,
    #[serde(deserialize_with = "super::sections::optional")]
    pub(crate) ingress_domain: Option<String>,
    #[serde(deserialize_with = "super::sections::optional")]
    pub(crate) ingress_class: Option<String>,
    pub(crate) ingress_controller: Option<ControllerName>,
    pub(crate) ssl_passthrough: bool,
    #[serde(deserialize_with = "optional_gateway")]
    pub(crate) gateway: Option<String>,
    #[serde(deserialize_with = "super::sections::optional")]
    pub(crate) passthrough_listener: Option<String>,
    #[serde(deserialize_with = "optional_issuer")]
    pub(crate) certificate_issuer: Option<String>,
    pub(crate) image_streams: BTreeMap<String, String>,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Converting for Kubernetes")]
pub(crate) struct ClusterFlags {
    /// The kind of cluster [default: found by discovery; for `process`, no conversion]
    #[arg(long, value_name = "CLUSTER")]
    pub(crate) target: Option<DistributionName>,
    /// A Route with no host gets NAME-NAMESPACE.DOMAIN
    #[arg(long, value_name = "DOMAIN", env = "CHANDLER_INGRESS_DOMAIN")]
    ingress_domain: Option<String>,
    /// The class of each Ingress
    #[arg(long, value_name = "CLASS")]
    ingress_class: Option<String>,
    /// What serves that class, for passthrough and reencrypt Routes [default: what its IngressClass says]
    #[arg(long, value_name = "CONTROLLER")]
    ingress_controller: Option<ControllerName>,
    /// Say that ingress-nginx runs with --enable-ssl-passthrough
    #[arg(long)]
    ssl_passthrough: bool,
    /// Make HTTPRoutes of this Gateway, not Ingresses
    #[arg(long, value_name = "NAMESPACE/NAME[/LISTENER]", value_parser = gateway)]
    gateway: Option<String>,
    /// The Gateway's listener for passthrough Routes [default: the one that passes TLS through on port 443]
    #[arg(long, value_name = "LISTENER", requires = "gateway")]
    passthrough_listener: Option<String>,
    /// The cert-manager issuer of serving certificates; a name alone is a ClusterIssuer
    #[arg(long, value_name = "[KIND[.GROUP]/]NAME", value_parser = issuer)]
    certificate_issuer: Option<String>,
    /// The image of a stream that is not in the template, or that a build would fill
    #[arg(long, value_name = "[NAMESPACE/]STREAM:TAG=IMAGE", value_parser = ordering::pair)]
    image_stream: Vec<(String, String)>,
}

fn gateway(text: &str) -> Result<String, &'static str> {
    let is_valid = (2..=3).contains(&text.split('/').count()) && !text.split('/').any(str::is_empty);
    is_valid.then(|| text.to_owned()).ok_or("expected NAMESPACE/NAME or NAMESPACE/NAME/LISTENER")
}

fn optional_gateway<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    super::sections::optional::<D, String>(deserializer)?
        .map(|text| gateway(&text).map_err(D::Error::custom))
        .transpose()
}

fn issuer(text: &str) -> Result<String, &'static str> {
    let (kind, name) = text.split_once('/').unwrap_or(("Issuer", text));
    let is_external = kind.split_once('.').is_some_and(|(kind, group)| !kind.is_empty() && is_dns_name(group));
    let is_valid = is_dns_name(name) && (is_external || ["Issuer", "ClusterIssuer"].contains(&kind));
    is_valid.then(|| text.to_owned()).ok_or("expected NAME, ClusterIssuer/NAME, Issuer/NAME or KIND.GROUP/NAME")
}

fn optional_issuer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    super::sections::optional::<D, String>(deserializer)?
        .map(|text| issuer(&text).map_err(D::Error::custom))
        .transpose()
}

impl From<ClusterFlags> for ClusterSettings {
    fn from(flags: ClusterFlags) -> Self {
        Self {
            distribution: flags.target,
            ingress_domain: flags.ingress_domain,
            ingress_class: flags.ingress_class,
            ingress_controller: flags.ingress_controller,
            ssl_passthrough: flags.ssl_passthrough,
            gateway: flags.gateway,
            passthrough_listener: flags.passthrough_listener,
            certificate_issuer: flags.certificate_issuer,
            image_streams: flags.image_stream.into_iter().collect(),
        }
    }
}
