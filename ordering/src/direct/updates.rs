//! Updates and upgrades. The user names what changes, and a broker that replaces all parameters needs the rest too.

use broker_core::{Action, Values, holds_secret};
use client_osb::{ParameterChanges, Reply, Update, Updated};
use serde_json::Value;

use super::{
    BrokerShop, as_shown, catalog,
    notes::{OrderNote, Pending},
    orders::{given, ticket},
    target,
};
use crate::{
    advice::may_remain,
    form::Form,
    hiding,
    shop::{Effect, Error, Item, Kind, Parameters, Plan, Ticket},
};

/// What a note may hold of these parameters.
pub(super) fn to_note(plan: &Plan, mut values: Values) -> Values {
    let form = Form { schema: &plan.create_schema, metadata: &plan.metadata };
    values.retain(|_, value| !value.is_null());
    values
        .iter_mut()
        .filter(|(name, value)| !form.is_harmless(name, value))
        .for_each(|(_, value)| *value = Value::Null);
    values
}

/// Whether a broker shows this in place of a value. Sent back, it would become the value.
fn is_masked(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            let word = text.trim_matches(['<', '>', '[', ']', '(', ')', '*']).to_lowercase();
            text.contains("***")
                || text.contains("•••")
                || ["redacted", "hidden", "masked", "sensitive"].contains(&&*word)
        }
        Value::Array(items) => items.iter().any(is_masked),
        Value::Object(entries) => entries.values().any(is_masked),
        _ => false,
    }
}

impl BrokerShop {
    pub(super) async fn update(
        &self,
        item: &Item,
        new_plan: Option<&Plan>,
        upgrade: Option<&str>,
        parameters: &Parameters,
    ) -> Result<Ticket, Error> {
        let is_chandler = self.client().await?.is_chandler(&item.name.instance).await?;
        let shown = if is_chandler { None } else { self.shown_instance(item).await? };
        let item = &shown.iter().fold(item.clone(), as_shown);
        let mut note = self.note_of(item);
        let plan = self.catalog().await?.plan(item).map(catalog::plan).unwrap_or_default();
        let changes = match given(parameters) {
            Some(changed) if is_chandler || parameters.may_be_partial => {
                Some(ParameterChanges { changed, ..Default::default() })
            }
            Some(changed) => {
                let shown = shown.and_then(|reply| reply.parameters).unwrap_or_default();
                Some(with_unchanged(changed, &plan, note.parameters.clone(), shown)?)
            }
            None => None,
        };
        let mut noted = note.parameters.clone();
        parameters.all().keys().for_each(|name| drop(noted.remove(name)));
        noted.extend(to_note(new_plan.unwrap_or(&plan), parameters.all()).0);
        let pending = Pending {
            plan_id: new_plan.map_or(&note.plan_id, |plan| &plan.id).clone(),
            version: upgrade.map(str::to_owned).or(note.version.clone()),
            parameters: noted,
            ..note.begin(Action::Update)
        };
        let update = Update {
            plan_id: pending.plan_id.clone(),
            upgrade: upgrade.map(str::to_owned),
            running: note.version.clone(),
            // Only an instance that was ordered here is known to have this owner.
            owner: self.notes.read(&item.name).filter(|it| it.created_at.is_some()).as_ref().map(OrderNote::owner),
            // Left out, it stays as the platform that made the instance gave it.
            context: Values::default(),
            parameters: changes,
        };
        let Updated { reply, may_remain: unsure } = self.client().await?.update(&note.target(), update).await?;
        let ending = match reply.ran_nothing {
            Some(description) => (Effect::NothingRan, description),
            None if unsure.is_empty() => Default::default(),
            None => (Effect::Uncertain, may_remain(&unsure)),
        };
        note.dashboard_url = reply.dashboard_url.as_deref().map(hiding::url).or(note.dashboard_url);
        self.record(&mut note, pending, reply.progress)?;
        Ok(ticket(note, Action::Update, ending, None))
    }

    /// `None` if the broker does not show it, and the note has to serve.
    async fn shown_instance(&self, item: &Item) -> Result<Option<Reply>, Error> {
        if !self.catalog().await?.shows_instances(item) {
            return Ok(None);
        }
        match self.client().await?.fetch(&target(item)).await {
            Err(error) if error.is_busy() || Error::from(error.clone()).kind == Kind::Unavailable => Err(error.into()),
            // Some brokers cannot show an instance whose last operation failed.
            shown => Ok(shown.ok().flatten()),
        }
    }
}

/// Adds the other parameters, as the broker shows them or else as they were noted.
fn with_unchanged(changed: Values, plan: &Plan, noted: Values, shown: Values) -> Result<ParameterChanges, Error> {
    let forms = [&plan.create_schema, &plan.update_schema].map(|schema| Form { schema, metadata: &plan.metadata });
    let mut unchanged = noted;
    for (name, value) in shown.0.into_iter().filter(|(_, value)| !value.is_null()) {
        // Whatever is shown for a secret may be a mask.
        match forms.iter().any(|form| form.is_secret(&name)) || holds_secret(&value) || is_masked(&value) {
            true => drop(unchanged.entry(name).or_insert(Value::Null)),
            false => drop(unchanged.insert(name, value)),
        }
    }
    unchanged.retain(|name, _| !changed.contains_key(name));
    let unknown: Vec<_> = unchanged.iter().filter(|(_, value)| value.is_null()).map(|(name, _)| &**name).collect();
    if !unknown.is_empty() {
        return Err(Kind::Invalid.because(format!(
            "this broker does not show the value of {} for certain, and may drop what an update leaves out; \
             give it again, or give --partial if the broker keeps it",
            unknown.join(", ")
        )));
    }
    Ok(ParameterChanges { changed, unchanged, removed: Vec::new() })
}
