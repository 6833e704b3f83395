//! Finds the addresses of a namespaced broker, and asks the cluster whose they are.
//!
//! The client then connects to these addresses and asks DNS nothing, so a name that changes its
//! answer between the check and the call gains nothing.

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use ipnet::IpNet;
use k8s_openapi::api::{
    core::v1::{NodeAddress, PodIP, Service},
    discovery::v1::EndpointSlice,
};
use serde::Deserialize;
use tokio::{net::lookup_host, sync::Mutex, time::Instant};
use url::{Host, Url};

use super::reach::{Scope, scope, service_of};
use crate::{
    api::Reason,
    runtime::{Objects, Outcome, blocked},
};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
const RANGES_LIFETIME: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct AddressResolver {
    ranges: Mutex<Option<(Instant, Vec<IpNet>)>>,
}

/// The fields of a pod, a node or a ServiceCIDR that hold addresses.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Addressed {
    spec: Addresses,
    status: Addresses,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Addresses {
    #[serde(alias = "podCIDRs")]
    cidrs: Vec<String>,
    addresses: Vec<NodeAddress>,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<PodIP>,
    host_network: bool,
    phase: String,
}

impl AddressResolver {
    pub(super) async fn addresses(&self, objects: &Objects, url: &Url, namespace: &str) -> Outcome<Vec<SocketAddr>> {
        let host = url.host_str().unwrap_or_default();
        let refuse = |what: &str| {
            let advice = format!("the controller's operator can allow it with --allow-broker-host {host}");
            blocked(
                Reason::ErrorFetchingCatalog,
                format!("a broker in namespace {namespace} may not use {host}, {what}; {advice}"),
            )
        };
        let addresses = match (url.host(), service_of(host)) {
            (Some(Host::Ipv4(address)), _) => BTreeSet::from([address.into()]),
            (Some(Host::Ipv6(address)), _) => BTreeSet::from([address.into()]),
            (_, Some((_, other))) if other != namespace => return Err(refuse("which is in another namespace")),
            (_, service) => resolve(objects, host, service).await?,
        };
        let ranges = self.cluster_ranges(objects).await?;
        let mut internal = Vec::new();
        for address in &addresses {
            match scope(*address, &ranges) {
                Scope::Local => return Err(refuse("which is a loopback or link-local address")),
                Scope::Internal => internal.push(*address),
                Scope::Public => {}
            }
        }
        if !internal.is_empty() && !are_owned(objects, namespace, &internal).await? {
            return Err(refuse("which is an internal address outside the namespace"));
        }
        let port = url.port_or_known_default().unwrap_or_default();
        Ok(addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect())
    }

    /// Some clusters give their Services, pods or nodes addresses that look public.
    async fn cluster_ranges(&self, objects: &Objects) -> Outcome<Vec<IpNet>> {
        let mut known = self.ranges.lock().await;
        if let Some((_, ranges)) = known.as_ref().filter(|(read, _)| read.elapsed() < RANGES_LIFETIME) {
            return Ok(ranges.clone());
        }
        let mut ranges = Vec::new();
        for path in ["/api/v1/nodes", "/apis/networking.k8s.io/v1/servicecidrs"] {
            for Addressed { spec, status } in objects.list_path(path, &[]).await? {
                ranges.extend(spec.cidrs.iter().filter_map(|range| range.parse::<IpNet>().ok()));
                ranges.extend(parsed(status.addresses.iter().map(|node| &node.address)).map(IpNet::from));
            }
        }
        Ok(known.insert((Instant::now(), ranges)).1.clone())
    }
}

fn parsed<'a>(texts: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = IpAddr> {
    texts.into_iter().filter_map(|text| text.parse().ok())
}

fn cluster_ips(service: &Service) -> impl Iterator<Item = IpAddr> {
    parsed(service.spec.iter().flat_map(|spec| spec.cluster_ips.iter().flatten()))
}

async fn services(objects: &Objects, namespace: &str) -> Outcome<Vec<Service>> {
    Ok(objects.list_path(&format!("/api/v1/namespaces/{namespace}/services"), &[]).await?)
}

/// A Service's address comes from the API server, since a controller outside the cluster has no cluster DNS.
async fn resolve(objects: &Objects, host: &str, service: Option<(&str, &str)>) -> Outcome<BTreeSet<IpAddr>> {
    let mut addresses = BTreeSet::new();
    if let Some((name, namespace)) = service {
        let services = services(objects, namespace).await?;
        addresses.extend(services.iter().filter(|it| it.metadata.name.as_deref() == Some(name)).flat_map(cluster_ips));
    }
    if addresses.is_empty() {
        let found = tokio::time::timeout(LOOKUP_TIMEOUT, lookup_host((host, 0))).await;
        addresses.extend(found.into_iter().flatten().flatten().map(|address| address.ip()));
    }
    match addresses.is_empty() {
        true => Err(blocked(Reason::ErrorFetchingCatalog, format!("cannot find the address of {host}"))),
        false => Ok(addresses),
    }
}

/// Whether each address is that of a pod in the namespace, or of a Service there that leads only to such pods.
async fn are_owned(objects: &Objects, namespace: &str, addresses: &[IpAddr]) -> Outcome<bool> {
    let pods: Vec<Addressed> = objects.list_path(&format!("/api/v1/namespaces/{namespace}/pods"), &[]).await?;
    // A pod that has ended still shows an address that may be another's by now.
    let pods =
        pods.iter().filter(|pod| !pod.spec.host_network && !matches!(&*pod.status.phase, "Succeeded" | "Failed"));
    let pods: BTreeSet<_> = parsed(pods.flat_map(|pod| &pod.status.pod_ips).map(|entry| &entry.ip)).collect();
    let services = services(objects, namespace).await?;
    for address in addresses.iter().filter(|address| !pods.contains(address)) {
        let Some(service) = services.iter().find(|service| cluster_ips(service).any(|own| own == *address)) else {
            return Ok(false);
        };
        let label = ("kubernetes.io/service-name".to_owned(), service.metadata.name.clone().unwrap_or_default());
        let path = format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices");
        let slices: Vec<EndpointSlice> = objects.list_path(&path, &[label]).await?;
        let endpoints = slices.iter().flat_map(|slice| &slice.endpoints);
        if !parsed(endpoints.flat_map(|endpoint| &endpoint.addresses)).all(|target| pods.contains(&target)) {
            return Ok(false);
        }
    }
    Ok(true)
}
