//! Takes over the Automation Broker's instances and bindings.

#[cfg(feature = "cluster")]
mod cluster;
mod etcd;
mod records;
mod resources;
mod spec;

use std::collections::BTreeMap;

use broker_core::{Publisher, Skipped, Values, import::Import};
#[cfg(feature = "cluster")]
pub use cluster::Predecessor;
use serde_json::Value;

/// The Automation Broker's records, in the form that it gives them in etcd.
#[derive(Default)]
pub struct OldRecords {
    instances: BTreeMap<String, Value>,
    bindings: BTreeMap<String, Value>,
    /// By instance or binding, oldest first.
    jobs: BTreeMap<String, Vec<Value>>,
    unreadable: Vec<Skipped>,
    /// By instance or binding.
    credentials: BTreeMap<String, Values>,
    /// By instance.
    states: BTreeMap<String, Values>,
}

/// What became of those records.
#[derive(Default)]
pub struct Conversion {
    /// Those that can be stored.
    pub import: Import,
    /// What cannot be taken, and why.
    pub skipped: Vec<Skipped>,
    /// What can be taken, but may have been read from the wrong namespace.
    pub doubts: Vec<String>,
    /// What is taken, but needs a look.
    pub notes: Vec<String>,
}

impl OldRecords {
    /// The ids of all instances and bindings. Each may have a Secret of that name.
    pub fn ids(&self) -> Vec<String> {
        self.instances.keys().chain(self.bindings.keys()).cloned().collect()
    }

    /// Adds the key `credentials` of an id's Secret, and the data of its ConfigMap `ID-state`.
    pub fn attach(&mut self, id: &str, credentials: Option<&[u8]>, state: Values) {
        self.states.insert(id.to_owned(), state);
        match credentials.map(serde_json::from_slice::<Option<Values>>) {
            Some(Ok(Some(credentials))) => drop(self.credentials.insert(id.to_owned(), credentials)),
            Some(Err(_)) => {
                self.instances.remove(id);
                self.bindings.remove(id);
                self.unreadable.push(Skipped {
                    origin: id.to_owned(),
                    reason: "its Secret does not hold a JSON object".to_owned(),
                });
            }
            _ => {}
        }
    }

    /// Converts every record, for the account called `owner`. `publisher` must have no source name.
    pub fn convert(&self, publisher: &Publisher, owner: &str) -> Conversion {
        let mut import = Conversion { skipped: self.unreadable.clone(), ..Conversion::default() };
        for (id, old) in &self.instances {
            if let Err(reason) = import.add_instance(self, id, old, publisher, owner) {
                import.skipped.push(Skipped { origin: format!("instance {id}"), reason });
            }
        }
        for (id, old) in &self.bindings {
            if let Err(reason) = import.add_binding(self, id, old) {
                import.skipped.push(Skipped { origin: format!("binding {id}"), reason });
            }
        }
        import
    }
}

impl Conversion {
    /// Whether every record was taken, and none is in doubt.
    pub fn is_whole(&self) -> bool {
        self.skipped.is_empty() && self.doubts.is_empty()
    }
}
