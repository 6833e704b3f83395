//! Whether a caller may do an action to a record.

use std::sync::Arc;

use super::Broker;
use crate::{Account, Action, Caller, NamespaceState, Refusal, Service, record::Record};

impl Caller {
    /// The same caller with no platform in between: the user check judges the token's owner or else the
    /// account, and no delete passes as orphan mitigation.
    pub fn in_person(self) -> Self {
        let account = |asserts_identity| Arc::new(Account { asserts_identity, ..Account::clone(&self.account) });
        let claimed_user = Self { account: account(false), ..self.clone() }.user();
        Self { account: account(true), claimed_user, ..self }
    }
}

impl Broker {
    /// Judges by the record's own namespace, never by one that a later request names.
    pub(super) async fn permit<T: Sync>(
        &self,
        caller: &Caller,
        action: Action,
        record: &Record<T>,
        service: &Service,
    ) -> Result<(), Refusal> {
        let (account, namespace) = (&caller.account, record.target.namespace.as_str());
        // A right that was taken away must not strand what the account already has.
        let deletes_its_own = action.deletes() && record.creator == account.name;
        let is_within_bounds = account.may_use_namespace(namespace) && account.may_use_service(service);
        if !is_within_bounds && !deletes_its_own {
            let service = &service.offering.name;
            return Err(Refusal::Forbidden(format!("this account may not use {service} in namespace {namespace}")));
        }
        let Some(authorizer) =
            self.authorizer.as_ref().filter(|it| !record.target.dedicated || it.is_privileged(service))
        else {
            return Ok(());
        };

        let is_orphan_mitigation = deletes_its_own && caller.asserted_user().is_none();
        if !account.auto_escalate && !is_orphan_mitigation {
            let refusal = match caller.user() {
                None => Some(Refusal::Invalid("X-Broker-API-Originating-Identity is required".to_owned())),
                Some(user) if authorizer.may_act(&user, namespace, service).await? => None,
                Some(user) => Some(Refusal::Forbidden(format!(
                    "user {:?} may not {action} {} in namespace {namespace}",
                    user.name(),
                    service.offering.name
                ))),
            };
            if let Some(refusal) = refusal {
                // Nobody keeps rights in a dying namespace, yet its services must go.
                let excused = action.deletes() && authorizer.namespace(namespace).await? == NamespaceState::Closed;
                return if excused { Ok(()) } else { Err(refusal) };
            }
        }
        if action != Action::Provision || record.target.dedicated {
            return Ok(());
        }
        match authorizer.namespace(namespace).await? {
            NamespaceState::Open => Ok(()),
            NamespaceState::Closed => {
                Err(Refusal::Invalid(format!("namespace {namespace} does not exist or is terminating")))
            }
            NamespaceState::Reserved => Err(Refusal::Forbidden(format!("namespace {namespace} takes no services"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Fault, FixedSource, MemorySecrets,
        access::MockAuthorizer,
        osb::{Plan, ProvisionRequest},
        store::{Keys, MemoryStore, Vault},
    };

    #[tokio::test]
    async fn a_review_that_fails_permits_nothing() {
        let mut authorizer = MockAuthorizer::new();
        authorizer.expect_may_act().returning(|_, _, _| Err(Fault::new("the review timed out")));
        let keys = Keys::new(Arc::new(MemorySecrets::default()), "keys");
        let vault = Vault::open(Arc::new(MemoryStore::default()), keys).await.unwrap();
        let source = FixedSource::new("test", [Service::new("kind", "s", "s", "s", vec![Plan::new("p", "p", "p")])]);
        let broker = Broker::builder(vault).source(source).authorizer(Arc::new(authorizer)).start().await.unwrap();
        let request = ProvisionRequest {
            service_id: "s".into(),
            plan_id: "p".into(),
            organization_guid: "o".into(),
            space_guid: "s".into(),
            context: [("namespace", "team")].into(),
            ..Default::default()
        };
        let caller = Caller::new(Arc::new(Account::default()));

        let refusal = broker.provision(&caller, "i", &request, true).await.unwrap_err();

        assert_eq!(refusal, Refusal::Unavailable(Fault::new("the review timed out")));
        assert!(matches!(broker.poll(&caller, "i", None, None).await, Err(Refusal::NotFound(_))));
    }
}
