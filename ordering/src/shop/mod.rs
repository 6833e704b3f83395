//! Ordering services by name, from one broker or from a catalog of brokers.

mod error;
mod item;
#[cfg(test)]
pub(crate) mod mock;
mod service;

use broker_core::{Action, Values, async_trait};
pub use error::{Error, Kind};
pub use item::{Entry, Health, Item, Name};
use serde::{Deserialize, Serialize};
pub use service::{Plan, Service};

/// What to do to an instance or a binding.
#[derive(Clone)]
#[allow(missing_docs, reason = "each variant names its fields")]
pub enum Order<'a> {
    /// Make an instance of a service's plan.
    Provision { service: &'a Service, plan: &'a Plan, parameters: Parameters },
    /// Change the plan or some parameters, or with neither send the last request again. Null resets a parameter.
    Update { plan: Option<&'a Plan>, parameters: Parameters },
    /// Move an instance to this version of its plan, and change these parameters in the same request.
    Upgrade { version: &'a str, parameters: Parameters },
    /// Make a binding of this instance.
    Bind { instance: &'a Item, parameters: Parameters },
    /// Replace a binding's credentials.
    Rotate,
    /// Deprovision or unbind. If it is abandoned, nothing runs and what the broker made stays.
    Delete { abandon: Option<Abandon<'a>> },
}

/// Giving up on an instance or a binding.
#[derive(Clone, Copy)]
pub struct Abandon<'a> {
    /// Why, for the audit log.
    pub reason: &'a str,
    /// Whether a catalog has the broker forget it even though another cluster could still adopt it.
    /// With no catalog, whether the local note goes even though the broker does not answer.
    pub forget: bool,
}

impl Order<'_> {
    /// What the broker will be asked.
    pub fn action(&self, name: &Name) -> Action {
        match self {
            Self::Provision { .. } => Action::Provision,
            Self::Update { .. } | Self::Upgrade { .. } => Action::Update,
            Self::Bind { .. } | Self::Rotate => Action::Bind,
            Self::Delete { .. } if name.binding.is_some() => Action::Unbind,
            Self::Delete { .. } => Action::Deprovision,
        }
    }
}

/// Parameters, apart by who may see them.
#[derive(Clone, Default)]
pub struct Parameters {
    /// Those that may stand in an object that others can read.
    pub plain: Values,
    /// Those that could hold a secret.
    pub secret: Values,
    /// Whether an update sends only these, and leaves out the earlier ones.
    pub may_be_partial: bool,
}

impl Parameters {
    /// Both kinds together.
    pub fn all(&self) -> Values {
        self.plain.iter().chain(self.secret.iter()).map(|(name, value)| (name, value.clone())).collect()
    }
}

/// An order that was taken.
#[derive(Clone)]
pub struct Ticket {
    /// What it is about. A rotation may have given the binding another name.
    pub name: Name,
    /// What the broker is asked.
    pub action: Action,
    /// Whatever the shop needs to tell this order from others.
    pub mark: serde_json::Value,
    /// Whether the order has ended already, so that nobody need wait to learn how.
    pub has_ended: bool,
    /// The credentials, if the broker sent them at once. It need not do so again.
    pub credentials: Option<Values>,
}

/// How far an order is.
#[derive(Debug, Clone)]
pub struct OrderState {
    /// `Ready` once the order is carried out, a deletion too.
    pub health: Health,
    /// What an order that is `Ready` has done.
    pub effect: Effect,
    /// The progress, the cause of the trouble, or what to know about the outcome.
    pub message: String,
    /// What a person can do about the trouble.
    pub advice: String,
    /// How long the broker asks to be left alone.
    pub retry_after: Option<std::time::Duration>,
}

/// What an order has done that did not fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// What was asked.
    #[default]
    AsAsked,
    /// The broker ran nothing.
    NothingRan,
    /// The broker took it, and may not have done all that was meant.
    Uncertain,
    /// Only the local note of it is gone. The broker has its record, or may have.
    NoteDropped,
}

impl OrderState {
    /// Of an order that is carried out.
    pub fn done(effect: Effect, message: impl Into<String>) -> Self {
        Self { effect, ..Self::new(Health::Ready, message) }
    }

    /// With no advice.
    pub fn new(health: Health, message: impl Into<String>) -> Self {
        Self { health, effect: Effect::AsAsked, message: message.into(), advice: String::new(), retry_after: None }
    }
}

/// A place to order services.
#[async_trait]
pub trait Shop: Send + Sync {
    /// Every service, or those with one name.
    async fn services(&self, name: Option<&str>) -> Result<Vec<Service>, Error>;

    /// Has the brokers read their sources again, and waits for the result.
    async fn refresh(&self) -> Result<(), Error>;

    /// The instances in the shop's namespace, or in all.
    async fn instances(&self, everywhere: bool) -> Result<Vec<Item>, Error>;

    /// The bindings of one instance or of all, in the shop's namespace or in all.
    async fn bindings(&self, instance: Option<&str>, everywhere: bool) -> Result<Vec<Item>, Error>;

    /// One instance or binding, with all its details.
    async fn find(&self, name: &Name) -> Result<Option<Item>, Error>;

    /// Places an order. `item` is what [`find`](Self::find) gave, or a blank one for something new.
    async fn place(&self, item: &Item, order: Order<'_>) -> Result<Ticket, Error>;

    /// Fails if a deletion would be refused, as far as that can be known without trying it.
    async fn check_deletion(&self, _item: &Item, _abandon: Option<Abandon<'_>>) -> Result<(), Error> {
        Ok(())
    }

    /// What the shop remembers of an instance and its bindings without asking anyone, to abandon them by.
    fn remembered(&self, _instance: &str) -> Vec<Item> {
        Vec::new()
    }

    /// Looks at an order once.
    async fn state(&self, ticket: &Ticket) -> Result<OrderState, Error>;

    /// A binding's credentials.
    async fn credentials(&self, binding: &Item) -> Result<Values, Error>;

    /// What has happened to it, oldest first.
    async fn history(&self, item: &Item) -> Result<Vec<Entry>, Error>;

    /// The end of the latest run's output, as far as it is known.
    async fn log(&self, item: &Item) -> Result<String, Error>;
}
