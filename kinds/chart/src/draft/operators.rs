//! Resources that an operator turns into pods, Services and Secrets, none of which a rendering shows.

use format_json::text;

use super::{
    binding::Credentials,
    document::{Document, Parameter, listed},
    endpoint::{AMQP, POSTGRESQL, Protocol},
    login::DEFAULT_NAME,
    probe::{Probe, Setting},
    rendering::{Object, Rendering},
    roles::{Candidate, Role},
};

/// What an operator's documentation promises for one kind.
pub(super) struct Operator {
    group: &'static str,
    kind: &'static str,
    /// The condition that says that it is ready.
    condition: &'static str,
    protocol: Protocol,
    port: u16,
    /// What follows the resource's name in its Service's.
    service: &'static str,
    /// The same for the Secret with `username` and `password`.
    secret: &'static str,
    /// That Secret's key for the database.
    database: Option<&'static str>,
    /// The fields of the resource that choose names.
    fields: &'static [(Role, &'static str)],
}

const KNOWN: &[Operator] = &[
    Operator {
        group: "postgresql.cnpg.io",
        kind: "Cluster",
        condition: "Ready",
        protocol: POSTGRESQL,
        port: 5432,
        service: "-rw",
        secret: "-app",
        database: Some("dbname"),
        fields: &[(Role::Database, "spec.bootstrap.initdb.database"), (Role::User, "spec.bootstrap.initdb.owner")],
    },
    Operator {
        group: "rabbitmq.com",
        kind: "RabbitmqCluster",
        condition: "AllReplicasReady",
        protocol: AMQP,
        port: 5672,
        service: "",
        secret: "-default-user",
        database: None,
        fields: &[],
    },
];

pub(super) fn known(rendering: &Rendering) -> Option<&'static Operator> {
    KNOWN.iter().find(|operator| operator.resource(rendering).is_some())
}

impl Operator {
    fn owns(&self, object: &Object) -> bool {
        object.group() == self.group && object.kind() == self.kind
    }

    fn resource<'a>(&self, rendering: &'a Rendering) -> Option<&'a Object> {
        rendering.objects.iter().find(|object| self.owns(object))
    }

    pub(super) fn offer_names(&self, probe: &mut Probe, all: &[Candidate], document: &mut Document) {
        for (role, field) in self.fields {
            let lands = |it: &&Candidate| {
                let marked = Setting::marked(it.key);
                let rendering = probe.trial(std::slice::from_ref(&marked)).unwrap_or_default();
                rendering.places(marked.marker()).any(|place| place.path == *field)
            };
            let Some(found) = all.iter().filter(|it| it.role == *role).find(lands) else { continue };
            let parameter = match role {
                Role::Database => Parameter::database(found.key),
                _ => Parameter::user(found.key, DEFAULT_NAME, self.protocol.admin),
            };
            if probe.keep_if(std::slice::from_ref(&parameter.setting), |_| true) {
                document.parameters.push(parameter);
            }
        }
    }

    pub(super) fn bind(&self, rendering: &Rendering, document: &mut Document) {
        let Some(name) = self.resource(rendering).map(Object::name) else { return };
        document.add_object("service", "v1", "Service", &format!("{name}{}", self.service));
        document.add_object("secret", "v1", "Secret", &format!("{name}{}", self.secret));
        document
            .doubts
            .push("The operator makes the Service and the Secret, so the draft could not see them.".to_owned());
        let key = |key: &str| format!("${{.objects.secret.data.{key}}}");
        let credentials = Credentials {
            port: format!("${{.objects.service.spec.ports[?(@.port=={})].port}}", self.port),
            user: Some(key("username")),
            password: Some(key("password")),
            database: self.database.map(key),
            is_admin: false,
        };
        credentials.write(self.protocol, document);
    }
}

/// Adds `health` where the condition is known. A wrong guess would fail every order, so that stays a comment.
pub(super) fn watch(rendering: &Rendering, document: &mut Document) {
    let custom: Vec<_> = rendering.objects.iter().filter(|it| it.is_custom() && !it.is_hook()).collect();
    let known = custom.iter().find_map(|object| Some((*object, KNOWN.iter().find(|it| it.owns(object))?)));
    let unknown = custom.iter().find(|object| !object.is_for_monitoring());
    match (known, unknown) {
        (Some((object, operator)), _) => {
            document.add_object("resource", text(&object.json["apiVersion"]), object.kind(), object.name());
            document.condition = Some(operator.condition);
        }
        (None, Some(object)) => document.suggest_for(object),
        (None, None) => return,
    }
    let kinds = listed(custom.iter().map(|it| format!("{} ({})", it.kind(), it.group())).collect());
    document.doubts.push(format!("The cluster needs an operator, and the sandbox a role, for {kinds}."));
}
