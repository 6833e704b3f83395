//! Admits brokers.

use client_tls::Trust;

use super::{Draft, invalid};
use crate::{
    api::{Broker, BrokerSpec, options},
    broker::Restrictions,
    runtime::{Context, Outcome, connection::parse_url},
};

pub(super) async fn admit(context: &Context, draft: &mut Draft) -> Outcome {
    let broker: Broker = draft.read()?;
    check(&broker).map_err(invalid)?;
    draft.forbid_decrease("relistRequests")?;
    if draft.is_blank("relistBehavior") {
        draft.set("relistBehavior", "Duration");
    }
    if draft.is_creation() {
        draft.add_finalizer();
    }
    // Whoever decides where the login is sent could read it there.
    let destination =
        |it: &BrokerSpec| (it.url.clone(), it.auth_info.clone(), it.ca_bundle.clone(), it.insecure_skip_tls_verify);
    if draft.read_old().is_none_or(|old: Broker| destination(&old.spec) != destination(&broker.spec)) {
        draft.check_secrets(context, broker.secret().as_slice()).await?;
    }
    Ok(())
}

fn check(broker: &Broker) -> Result<(), String> {
    let spec = &broker.spec;
    parse_url(&spec.url)?;
    Restrictions::parse(broker)?;
    spec.relist_duration.as_deref().map(|text| options::duration("spec.relistDuration", text)).transpose()?;
    if spec.auth_info.is_some() && broker.secret().is_none() {
        return Err("spec.authInfo needs basic or bearer".to_owned());
    }
    if spec.insecure_skip_tls_verify && !spec.ca_bundle.0.is_empty() {
        return Err("spec.caBundle cannot be used with spec.insecureSkipTLSVerify".to_owned());
    }
    Trust::nobody()
        .and_pem(&spec.ca_bundle.0)
        .map(drop)
        .map_err(|_| "spec.caBundle holds no certificate in PEM".to_owned())
}
