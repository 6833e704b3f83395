//! The Automation Broker's etcd keys.

use broker_core::{Skipped, Values};
use serde_json::Value;

use crate::OldRecords;

impl OldRecords {
    /// The folders of keys that [`from_etcd`](Self::from_etcd) reads. The first holds the instances.
    pub const ETCD_FOLDERS: [&str; 4] = ["service_instance", "bind_instance", "state", "extracted_credentials"];

    /// Reads keys and their values, which must come in the order in which they were last written.
    pub fn from_etcd(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut records = Self::default();
        for (key, text) in pairs {
            let Ok(value @ Value::Object(_)) = serde_json::from_str(&text) else {
                records.unreadable.push(Skipped { origin: key, reason: "it is not a JSON object".to_owned() });
                continue;
            };
            match key.split('/').skip(1).collect::<Vec<_>>()[..] {
                ["service_instance", id] => drop(records.instances.insert(id.to_owned(), value)),
                ["bind_instance", id] => drop(records.bindings.insert(id.to_owned(), value)),
                ["state", id, "job", _] => records.jobs.entry(id.to_owned()).or_default().push(value),
                ["extracted_credentials", id] => records
                    .credentials
                    .extend(value["credentials"].as_object().map(|all| (id.to_owned(), Values(all.clone())))),
                _ => records.unreadable.push(Skipped { origin: key, reason: "no release wrote such a key".to_owned() }),
            }
        }
        records
    }
}

#[cfg(test)]
mod tests {
    use broker_core::Publisher;

    use super::*;

    #[test]
    fn each_key_that_cannot_be_taken_is_named() {
        let pairs = [("/service_instance/cut", "{\"id\""), ("/unknown/a", "{}"), ("/bind_instance/stray", "{}")];
        let records = OldRecords::from_etcd(pairs.map(|(key, text)| (key.to_owned(), text.to_owned())));
        let conversion = records.convert(&Publisher::default(), "admin");
        let skipped: Vec<_> = conversion.skipped.iter().map(|skipped| skipped.origin.as_str()).collect();
        assert_eq!(skipped, ["/service_instance/cut", "/unknown/a", "binding stray"]);
        assert!(!conversion.is_whole());
    }
}
