//! Finds the Service and the port that a client uses, and what it speaks there.

use format_json::{items, text};
use serde_json::Value;

use super::{
    keys::words,
    rendering::{Object, Rendering},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Protocol {
    /// Empty if it has no URIs.
    pub(super) scheme: &'static str,
    /// The user whose password a chart sets, if it names none.
    pub(super) admin: &'static str,
    pub(super) has_databases: bool,
    /// Whether it is that of a database, a cache or a queue.
    pub(super) is_store: bool,
}

const fn store(scheme: &'static str, admin: &'static str, has_databases: bool) -> Protocol {
    Protocol { scheme, admin, has_databases, is_store: true }
}

const fn other(scheme: &'static str) -> Protocol {
    Protocol { scheme, admin: "", has_databases: false, is_store: false }
}

pub(super) const POSTGRESQL: Protocol = store("postgresql", "postgres", true);
pub(super) const AMQP: Protocol = store("amqp", "", false);
/// A server's own protocol comes before those that it also speaks.
const WELL_KNOWN: &[(u64, Protocol)] = &[
    (8123, store("http", "default", true)),
    (26257, store("postgresql", "root", true)),
    (5432, POSTGRESQL),
    (3306, store("mysql", "root", true)),
    (27017, store("mongodb", "root", true)),
    (1433, store("sqlserver", "sa", false)),
    (6379, store("redis", "", false)),
    (5672, AMQP),
    (4222, store("nats", "", false)),
    (9092, store("", "", false)),
    (9042, store("", "cassandra", false)),
    (11211, store("", "", false)),
    (7687, store("bolt", "neo4j", false)),
    (9200, store("http", "", false)),
    (5984, store("http", "admin", false)),
    (8086, store("http", "admin", true)),
    (2379, store("http", "root", false)),
    (2181, store("", "", false)),
    (1883, store("mqtt", "", false)),
];
/// Words in the names of Services and ports that are not for clients, or not for writing.
const ASIDE: &[&str] = &[
    "admin",
    "arbiter",
    "console",
    "discovery",
    "exporter",
    "gossip",
    "health",
    "internal",
    "keeper",
    "metrics",
    "monitor",
    "monitoring",
    "peer",
    "prometheus",
    "read",
    "readonly",
    "replica",
    "replicas",
    "ro",
    "secondary",
    "sentinel",
    "slave",
    "stats",
    "webhook",
];

pub(super) struct Endpoint<'a> {
    pub(super) service: &'a Object,
    pub(super) port: &'a Value,
    pub(super) protocol: Protocol,
}

fn is_aside(name: &str) -> bool {
    words(name).iter().any(|word| ASIDE.contains(&word.as_str()))
}

/// With its rank among protocols.
fn protocol(port: &Value) -> (usize, Protocol) {
    let is_at = |number: u64| port["port"] == number || port["targetPort"] == number;
    let is_called =
        |word: &str| words(text(&port["name"])).iter().any(|own| own == word) || port["appProtocol"] == word;
    match WELL_KNOWN.iter().enumerate().find(|(_, (number, _))| is_at(*number)) {
        Some((rank, (_, protocol))) => (rank, *protocol),
        None if [80, 8080, 9000].into_iter().any(is_at) || is_called("http") => (WELL_KNOWN.len(), other("http")),
        None if is_at(443) || is_called("https") => (WELL_KNOWN.len() + 1, other("https")),
        None => (WELL_KNOWN.len() + 2, other("")),
    }
}

impl<'a> Endpoint<'a> {
    /// The likeliest first.
    pub(super) fn all(rendering: &'a Rendering) -> Vec<Self> {
        let services = rendering.objects.iter().filter(|it| it.kind() == "Service" && !it.is_hook());
        let ports =
            services.flat_map(|service| items(&service.json["spec"]["ports"]).iter().map(move |it| (service, it)));
        let mut found: Vec<_> = ports
            .filter(|(_, port)| !words(text(&port["name"])).iter().any(|word| word == "metrics"))
            .map(|(service, port)| Self { service, port, protocol: protocol(port).1 })
            .collect();
        found.sort_by_key(|it| {
            let (service, is_port_aside) = (it.service, is_aside(text(&it.port["name"])));
            let is_aside = (service.is_of_dependency, is_aside(service.name()), is_port_aside);
            (is_aside, !it.protocol.is_store, it.is_headless(), service.name().len(), protocol(it.port).0)
        });
        found
    }

    pub(super) fn find(rendering: &'a Rendering) -> Option<Self> {
        Self::all(rendering).into_iter().next()
    }

    pub(super) fn is_headless(&self) -> bool {
        self.service.json["spec"]["clusterIP"] == "None"
    }

    /// Whether a client might as well mean this one.
    pub(super) fn is_rival_of(&self, chosen: &Self) -> bool {
        self.service.name() != chosen.service.name()
            && self.protocol.is_store == chosen.protocol.is_store
            && self.service.is_of_dependency == chosen.service.is_of_dependency
            && !(self.is_headless() || is_aside(self.service.name()))
    }
}
