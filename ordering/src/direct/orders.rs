//! Each order as a call to the broker.

use broker_core::{Action, Values, osb::MaintenanceInfo};
use client_osb::{Abandoned, Progress, Reply, Request};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    BrokerShop,
    notes::{OrderNote, Pending},
    updates,
};
use crate::{
    advice, hiding,
    shop::{Abandon, Effect, Error, Item, Kind, Order, Parameters, Plan, Service, Ticket},
};

/// The protocol wants an organization and a space even from a caller that has neither.
const NOWHERE: &str = "chandler";

/// What a ticket holds.
#[derive(Serialize, Deserialize)]
pub(super) struct TicketData {
    pub(super) note: OrderNote,
    /// What to say once the order has succeeded.
    pub(super) ending: (Effect, String),
}

pub(super) fn given(parameters: &Parameters) -> Option<Values> {
    Some(parameters.all()).filter(|all| !all.is_empty())
}

pub(super) fn ticket(note: OrderNote, action: Action, ending: (Effect, String), credentials: Option<Values>) -> Ticket {
    let has_ended = note.pending.as_ref().is_none_or(|pending| pending.flaw.is_some());
    Ticket { name: note.name(), action, has_ended, mark: json!(TicketData { note, ending }), credentials }
}

impl OrderNote {
    pub(super) fn request(&self) -> Request {
        let place = self.namespace.iter().flat_map(|name| [("platform", "kubernetes"), ("namespace", name)]);
        let context = [("platform", "chandler"), ("instance_name", &self.instance)].into_iter().chain(place).collect();
        Request {
            service_id: self.service_id.clone(),
            plan_id: Some(self.plan_id.clone()),
            context,
            ..Request::default()
        }
    }

    /// The organization and the space.
    pub(super) fn owner(&self) -> (String, String) {
        (NOWHERE.to_owned(), self.namespace.clone().unwrap_or(NOWHERE.to_owned()))
    }
}

impl BrokerShop {
    pub(super) async fn send(&self, item: &Item, order: Order<'_>) -> Result<Ticket, Error> {
        let action = order.action(&item.name);
        match order {
            Order::Provision { service, plan, parameters } => self.provision(item, service, plan, &parameters).await,
            Order::Update { plan, parameters } => self.update(item, plan, None, &parameters).await,
            Order::Upgrade { version, parameters } => self.update(item, None, Some(version), &parameters).await,
            Order::Bind { instance, parameters } => self.bind(&item.name, instance, &parameters).await,
            Order::Rotate => self.rotate(item).await,
            Order::Delete { abandon: Some(abandon) } => self.abandon(item, action, abandon).await,
            Order::Delete { abandon: None } => {
                let mut note = self.note_of(item);
                self.delete(&mut note, action).await?;
                Ok(ticket(note, action, Default::default(), None))
            }
        }
    }

    /// The item as a note, with what only an earlier note knows.
    pub(super) fn note_of(&self, item: &Item) -> OrderNote {
        let earlier = self.notes.read(&item.name).map(|note| (note.parameters, note.fingerprint));
        let (parameters, fingerprint) = earlier.unwrap_or_default();
        OrderNote { parameters, fingerprint, ..OrderNote::of(&item.name, item) }
    }

    async fn provision(
        &self,
        item: &Item,
        service: &Service,
        plan: &Plan,
        parameters: &Parameters,
    ) -> Result<Ticket, Error> {
        let mut note = OrderNote {
            service_id: service.id.clone(),
            plan_id: plan.id.clone(),
            version: plan.version.clone(),
            namespace: self.namespace.clone(),
            created_at: Some(Timestamp::now()),
            parameters: updates::to_note(plan, parameters.all()),
            ..OrderNote::of(&item.name, item)
        };
        let (organization, space) = note.owner();
        let request = Request {
            parameters: given(parameters),
            maintenance_info: plan.version.clone().map(|version| MaintenanceInfo { version, description: None }),
            organization_guid: Some(organization),
            space_guid: Some(space),
            ..note.request()
        };
        let pending = note.begin(Action::Provision);
        let reply = self.create(&note, &pending, &request).await??;
        note.dashboard_url = reply.dashboard_url.as_deref().map(hiding::url);
        self.record(&mut note, pending, reply.progress)?;
        Ok(ticket(note, Action::Provision, Default::default(), None))
    }

    /// Provisions or binds. The inner result is the broker's answer.
    pub(super) async fn create(
        &self,
        note: &OrderNote,
        pending: &Pending,
        request: &Request,
    ) -> Result<Result<Reply, client_osb::Error>, Error> {
        let client = self.client().await?;
        // A call that gets no answer may still make something, which must then be found to be deleted.
        let is_new = self.notes.read(&note.name()).is_none();
        if is_new {
            self.notes.write(&OrderNote { pending: Some(pending.clone()), ..note.clone() })?;
        }
        let answer = client.create(&note.target(), request).await;
        if is_new && answer.as_ref().is_err_and(|error| !error.may_leave_orphan()) {
            self.notes.forget(&note.name());
        }
        Ok(answer)
    }

    pub(super) async fn delete(&self, note: &mut OrderNote, action: Action) -> Result<(), Error> {
        let progress = self.client().await?.delete(&note.target()).await?;
        let pending = note.begin(action);
        self.record(note, pending, progress)
    }

    /// A broker that cannot forget leaves only the note to give up. One that may yet answer needs `forget` for that.
    async fn abandon(&self, item: &Item, action: Action, abandon: Abandon<'_>) -> Result<Ticket, Error> {
        let name = &item.name;
        let note = OrderNote::of(name, item);
        let client = self.catalog.get().map_or(&self.client, |it| &it.client);
        let answer = client.abandon(&note.target(), abandon.reason).await;
        let is_noted = self.notes.read(name).is_some();
        let remark = advice::after_abandon(&answer);
        let effect = match answer.map_err(Error::from) {
            Ok(Abandoned::Forgotten) => Effect::AsAsked,
            Err(error) if error.kind != Kind::Unavailable || !is_noted => return Err(error),
            Err(error) if !abandon.forget => {
                let advice = "try again, or give --forget to drop only the local note";
                let message = format!("the broker did not confirm that it forgot {name}: {error}; {advice}");
                return Err(error.kind.because(message).caused_by(error));
            }
            Ok(Abandoned::Unsupported) if !is_noted => {
                return Err(Kind::Failed.because(format!("{name} was not abandoned. {remark}")));
            }
            _ => Effect::NoteDropped,
        };
        self.notes.forget(name);
        Ok(ticket(note, action, (effect, remark), None))
    }

    /// Notes how far a call got.
    pub(super) fn record(&self, note: &mut OrderNote, pending: Pending, progress: Progress) -> Result<(), Error> {
        let Progress::Accepted(token) = progress else { return self.conclude(note, pending) };
        note.pending = Some(Pending { token, ..pending });
        self.notes.write(note)
    }

    pub(super) fn conclude(&self, note: &mut OrderNote, done: Pending) -> Result<(), Error> {
        note.plan_id = done.plan_id;
        note.version = done.version;
        note.parameters = done.parameters;
        note.pending = None;
        if done.action.deletes() {
            self.notes.forget(&note.name());
            return Ok(());
        }
        self.notes.write(note)
    }
}
