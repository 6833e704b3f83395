//! What a decision is given: a ready instance of version 1, which each row changes in the way that it is about.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::values;
use crate::{
    Action, Rules, Schema, Service, Target,
    osb::{Expiry, MaintenanceInfo, Plan},
    record::{Binding, Ending, Instance, Operation, Record, SavedState, Setup, Status},
    rules::RuledService,
};

pub(super) const NOW: Timestamp = Timestamp::constant(1000, 0);

struct TestRules;

impl Rules for TestRules {
    fn check_text(&self, text: &str) -> Result<(), &'static str> {
        if text.contains("{{") { Err("holds a template") } else { Ok(()) }
    }

    fn keeps_undeclared(&self, _: &Plan, name: &str) -> bool {
        name == "kept"
    }

    fn deletes_without_update(&self, has_state: &dyn Fn(&str) -> bool) -> bool {
        !has_state("needs-update")
    }
}

pub(super) fn ruled(service: &Service) -> RuledService<'_> {
    RuledService { service, rules: &TestRules }
}

/// Its plans are `small` and `large`. Of their parameters, `zone` is fixed.
pub(super) fn service(version: &str) -> Service {
    let plan = |name: &str| {
        let properties = json!({"size": {"maximum": 10, "default": 1}, "zone": {}, "note": {}});
        let mut plan = Plan::new(name, name, name).with_parameters(json!({"properties": properties}));
        plan.schemas.service_instance.update.parameters = Schema::new(json!({"properties": {"size": {}, "note": {}}}));
        plan.schemas.service_binding.create.parameters =
            Schema::new(json!({"properties": {"role": {"default": "reader"}}}));
        let maintenance_info = Some(MaintenanceInfo { version: version.to_owned(), description: None });
        Plan { maintenance_info, binding_rotatable: true, ..plan }
    };
    Service {
        evaluates_templates: true,
        passwords: [format!("password{version}")].into(),
        ..Service::new("kind", "db", "db", "A database", vec![plan("small"), plan("large")])
    }
}

/// A request with the fields of `changes` over those of `usual`.
pub(super) fn request<T: DeserializeOwned>(usual: Value, changes: Value) -> T {
    let mut body = values(usual);
    body.extend(values(changes).0);
    serde_json::from_value(body.into()).unwrap()
}

fn record<T>(id: &str, subject: T) -> Record<T> {
    Record {
        id: id.to_owned(),
        owner: "owner".to_owned(),
        creator: "owner".to_owned(),
        created_at: None,
        status: Status::Ready,
        kind: "kind".to_owned(),
        target: Target { namespace: "team".to_owned(), dedicated: false },
        subject,
        operations: Vec::new(),
    }
}

/// A ready binding of the instance.
pub(super) fn binding() -> Record<Binding> {
    let subject = Binding {
        instance_id: "i".to_owned(),
        instance_uid: "uid".to_owned(),
        parameters: [("role", "reader")].into(),
        passwords: Default::default(),
        app_guid: None,
        predecessor: None,
        was_run: true,
        credentials: None,
        shares_credentials: false,
        expiry: Expiry::default(),
        state: SavedState::default(),
    };
    record("b", subject)
}

impl<T> Record<T> {
    /// With a pending operation, whose id is its action's name.
    pub(super) fn during(mut self, action: Action) -> Self {
        self.status = if action.creates() { Status::Creating } else { self.status };
        self.operations.push(Operation::new(action.to_string(), action, "owner".to_owned(), NOW));
        self
    }

    pub(super) fn after(self, action: Action, succeeded: bool) -> Self {
        let mut record = self.during(action);
        let (description, log) = Default::default();
        let ending =
            Ending { succeeded, description, log, never_started: false, reason: None, noteworthy: false, at: NOW };
        record.operations.last_mut().unwrap().ending = Some(ending);
        record.status = record.status_after(action, succeeded);
        record
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut T)) -> Self {
        change(&mut self.subject);
        self
    }

    /// Its status, and its operations that have no outcome.
    pub(super) fn work(&self) -> String {
        let pending = self.operations.iter().filter(|operation| operation.ending.is_none());
        let names = pending.map(|it| format!(", {} {}", if it.halt { "halt" } else { "run" }, it.action));
        format!("{:?}{}", self.status, names.collect::<String>())
    }
}

pub(super) struct Case {
    pub(super) own: Service,
    /// Version 2.
    pub(super) listed: Option<Service>,
    pub(super) instance: Record<Instance>,
    pub(super) user: String,
}

pub(super) fn ready() -> Case {
    let own = service("1");
    let setup = Setup {
        service: own.digest(),
        plan_id: "small".to_owned(),
        parameters: [("size", 1)].into(),
        passwords: own.passwords.clone(),
        context: [("team", "a")].into(),
    };
    let subject = Instance {
        uid: "uid".to_owned(),
        setup,
        credentials: Some([("key", "k")].into()),
        dashboard_url: None,
        state: SavedState::default(),
        merged: Vec::new(),
    };
    Case { own, listed: Some(service("2")), instance: record("i", subject), user: "ann".to_owned() }
}

pub(super) fn during(action: Action) -> Case {
    let case = ready();
    Case { instance: case.instance.during(action), ..case }
}

pub(super) fn failed(action: Action) -> Case {
    let case = ready();
    Case { instance: case.instance.after(action, false), ..case }
}

impl Case {
    pub(super) fn id(mut self, id: &str) -> Self {
        self.instance.id = id.to_owned();
        self
    }

    pub(super) fn user(self, user: &str) -> Self {
        Self { user: user.to_owned(), ..self }
    }

    pub(super) fn own(mut self, change: impl FnOnce(&mut Service)) -> Self {
        change(&mut self.own);
        self.instance.subject.setup.service = self.own.digest();
        self
    }

    /// Changes the instance's plan.
    pub(super) fn plan(self, change: impl FnOnce(&mut Plan)) -> Self {
        self.own(|service| change(&mut service.offering.plans[0]))
    }

    pub(super) fn listed(mut self, change: impl FnOnce(&mut Service)) -> Self {
        change(self.listed.as_mut().unwrap());
        self
    }

    pub(super) fn with(self, change: impl FnOnce(&mut Instance)) -> Self {
        Self { instance: self.instance.with(change), ..self }
    }

    pub(super) fn storing(self, parameters: Value) -> Self {
        self.with(|instance| instance.setup.parameters = values(parameters))
    }

    /// The operation that the request would start.
    pub(super) fn operation(&self, action: Action) -> Operation {
        Operation { user: self.user.clone(), ..Operation::new("new".to_owned(), action, "caller".to_owned(), NOW) }
    }
}
