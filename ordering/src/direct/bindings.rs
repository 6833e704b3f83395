//! Binds and rotations. A bind has succeeded only if it gave credentials, and a rotation only if they are new.

use broker_core::{Action, Values, ids};
use client_osb::{Progress, Reply, Request};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    BrokerShop,
    notes::{OrderNote, Pending},
    orders::{given, ticket},
};
use crate::shop::{Effect, Error, Item, Kind, Name, Parameters, Ticket};

fn fingerprint(instance: &str, credentials: &Values) -> String {
    let mut all = Value::from(credentials.clone());
    all.sort_all_objects();
    ids::digest(json!([instance, all]).to_string())
}

/// There is no application, so the binding stands for one.
fn app_guid(name: &Name) -> String {
    let digest = ids::digest(json!([name.instance, name.binding]).to_string());
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digest[part]).join("-")
}

fn blank_note(name: &Name, like: &Item) -> OrderNote {
    OrderNote { version: None, dashboard_url: None, created_at: Some(Timestamp::now()), ..OrderNote::of(name, like) }
}

impl BrokerShop {
    pub(super) async fn bind(&self, name: &Name, instance: &Item, parameters: &Parameters) -> Result<Ticket, Error> {
        let note = blank_note(name, instance);
        let pending = note.begin(Action::Bind);
        let request = Request { parameters: given(parameters), ..note.request() };
        let was_made = self.notes.read(name).is_some_and(|earlier| earlier.pending.is_none());
        let reply = match self.create(&note, &pending, &request.clone().for_app(app_guid(name))).await? {
            // The same bind may have been made without an application.
            Err(error) if error.has_status(409) => self.create(&note, &pending, &request).await?.or(Err(error)),
            reply => reply,
        }?;
        // A broker need hand them out only once, and that is no flaw in the binding.
        if was_made && reply.progress == Progress::Done && reply.credentials.is_empty() {
            return Err(Kind::Failed.because(format!("{name} exists, and the broker gave no credentials this time")));
        }
        self.take_reply(note, pending, reply, Default::default())
    }

    pub(super) async fn rotate(&self, old: &Item) -> Result<Ticket, Error> {
        if self.catalog().await?.plan(old).is_some_and(|plan| plan.binding_rotatable != Some(true)) {
            let advice = "bind under another name, and then unbind this one";
            return Err(Kind::Invalid.because(format!("plan {} does not rotate bindings; {advice}", old.plan)));
        }
        let earlier = self.note_of(old);
        let shown = self.shown_credentials(&earlier).await?.filter(|credentials| !credentials.is_empty());
        let known = shown.map(|credentials| fingerprint(&earlier.instance, &credentials)).or(earlier.fingerprint);
        let ending = match known {
            Some(_) => Default::default(),
            None => {
                (Effect::Uncertain, "The broker does not show the old credentials, so these may be the same.".into())
            }
        };
        let note = blank_note(&self.successor(old).await?, old);
        let pending = Pending { predecessor: Some((old.name.own().to_owned(), known)), ..note.begin(Action::Bind) };
        let request = Request { predecessor_binding_id: old.name.binding.clone(), ..note.request() };
        let reply = self.create(&note, &pending, &request).await??;
        self.take_reply(note, pending, reply, ending)
    }

    /// The first of `NAME-2`, `NAME-3` and so on that comes after this binding and is free.
    async fn successor(&self, binding: &Item) -> Result<Name, Error> {
        let own = binding.name.own();
        let numbered =
            own.rsplit_once('-').and_then(|(stem, number)| Some((stem, u64::from(number.parse::<u16>().ok()?))));
        let (stem, mut number) = numbered.unwrap_or((own, 1));
        loop {
            number += 1;
            let name = Name { binding: Some(format!("{stem}-{number}")), ..binding.name.clone() };
            if self.find_binding(binding, &name).await?.is_none() {
                return Ok(name);
            }
        }
    }

    fn take_reply(
        &self,
        mut note: OrderNote,
        pending: Pending,
        reply: Reply,
        ending: (Effect, String),
    ) -> Result<Ticket, Error> {
        if matches!(reply.progress, Progress::Accepted(_)) {
            self.record(&mut note, pending, reply.progress)?;
            return Ok(ticket(note, Action::Bind, ending, None));
        }
        self.conclude_bind(&mut note, pending, &reply.credentials)?;
        Ok(ticket(note, Action::Bind, ending, Some(reply.credentials)))
    }

    /// `None` if the broker does not show this binding.
    pub(super) async fn shown_credentials(&self, note: &OrderNote) -> Result<Option<Values>, Error> {
        if !self.catalog().await?.shows_bindings(&note.item()) {
            return Ok(None);
        }
        Ok(self.client().await?.fetch(&note.target()).await?.map(|reply| reply.credentials))
    }

    /// Ends a bind that the broker has finished. One that is of no use stays pending, with its flaw.
    pub(super) fn conclude_bind(
        &self,
        note: &mut OrderNote,
        pending: Pending,
        credentials: &Values,
    ) -> Result<(), Error> {
        let new = fingerprint(&note.instance, credentials);
        note.pending = Some(match &pending.predecessor {
            _ if credentials.is_empty() => {
                Pending { flaw: Some("the broker gave no credentials".to_owned()), ..pending }
            }
            Some((_, Some(old))) if *old == new => pending.into_duplicate(),
            _ => {
                note.fingerprint = Some(new);
                return self.conclude(note, pending);
            }
        });
        self.notes.write(note)
    }
}
