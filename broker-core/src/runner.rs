//! The trait that does the work of an operation.

use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Action, Fault, Rules, Service, StateChanges, StateFiles, Values,
    osb::{Expiry, FailureReason, Plan},
    rules::NoRules,
};

/// The namespace that an instance lives in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// Its name.
    pub namespace: String,
    /// Whether the request named none, so that it is made for the instance and removed with it.
    pub dedicated: bool,
}

/// Everything that a runner needs for one operation.
#[derive(Debug, Clone)]
pub struct Job {
    /// The operation's id: 32 hex digits. Name and label all that the run creates after it.
    pub operation: String,
    /// What to do.
    pub action: Action,
    /// The service as the instance knows it, or the newer one that an update moves to.
    pub service: Arc<Service>,
    /// The instance's plan, or the one that an update moves to.
    pub plan: Plan,
    /// The platform's id for the instance.
    pub instance_id: String,
    /// Where the instance lives.
    pub target: Target,
    /// The platform's latest context.
    pub context: Values,
    /// Who asked, or nothing.
    pub user: String,
    /// The instance's parameters, with an update's changes.
    pub parameters: Values,
    /// The instance's credentials.
    pub credentials: Option<Values>,
    /// What earlier runs saved for the instance.
    pub state: StateFiles,
    /// The binding, for bind and unbind.
    pub binding: Option<JobBinding>,
    /// What an earlier attempt at this operation gave to [`Journal::checkpoint`].
    pub checkpoint: Option<Value>,
}

/// The binding that a job makes or removes.
#[derive(Debug, Clone, Default)]
pub struct JobBinding {
    /// The platform's id for it.
    pub id: String,
    /// Its parameters.
    pub parameters: Values,
    /// Its credentials, on unbind.
    pub credentials: Option<Values>,
    /// The binding that it succeeds in a rotation.
    pub predecessor: Option<String>,
    /// What earlier runs saved for this binding alone.
    pub state: StateFiles,
}

/// What a successful run hands back.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Results {
    /// New credentials. With none, an update keeps the old ones.
    pub credentials: Option<Values>,
    /// Makes a binding show the instance's credentials, whatever they are at the time.
    pub shares_credentials: bool,
    /// The instance's web interface.
    pub dashboard_url: Option<String>,
    /// The binding's lifetime.
    pub expiry: Expiry,
    /// Changes to the instance's state.
    pub state: StateChanges,
    /// Changes to the binding's own state.
    pub binding_state: StateChanges,
    /// What the user must know of a success, such as which volumes stay. It must hold no secret.
    pub remark: Option<String>,
    /// Names a result that the runner could not take. That fails any run but a delete, and the others are kept.
    pub not_kept: Option<String>,
}

impl Results {
    /// Those of a bind that found `credentials`. If they are the instance's, the binding follows its updates.
    pub fn of_bind(job: &Job, credentials: Values) -> Self {
        let shares_credentials = job.credentials.as_ref() == Some(&credentials);
        Self { credentials: Some(credentials).filter(|_| !shares_credentials), shares_credentials, ..Self::default() }
    }
}

/// Why a run failed, and what a later run will need of it. `cause` and `log` must hold no secret.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Failure {
    /// The reason, for the user.
    pub cause: String,
    /// The end of the run's output.
    pub log: String,
    /// Whether it is certain that none of the service's code ran.
    pub never_started: bool,
    /// The cause, where a program can act on it.
    pub reason: Option<FailureReason>,
    /// Changes to the instance's state.
    pub state: StateChanges,
    /// Changes to the binding's own state.
    pub binding_state: StateChanges,
    /// Credentials that are in effect all the same.
    pub credentials: Option<Values>,
}

impl Failure {
    /// A run that may have had effects.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }

    /// A run in which none of the service's code ran.
    pub fn before_start(cause: impl Into<String>) -> Self {
        Self { never_started: true, ..Self::new(cause) }
    }
}

/// How a run ended.
pub type Outcome = Result<Results, Failure>;

/// A run's link to its stored operation.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Stores `value` with the operation. It fails if another replica has taken the operation
    /// over, so whatever must happen at most once goes after a checkpoint that succeeded.
    async fn checkpoint(&self, value: Value) -> Result<(), Fault>;

    /// Tells the user how the run is going.
    fn progress(&self, description: String);

    /// Shows the end of the run's output, which must hold no secret, in place of what was shown before.
    fn log(&self, _tail: String) {}

    /// How long replicas have followed this run, for its deadline. No setting of a clock changes it.
    fn age(&self) -> Duration {
        Duration::ZERO
    }

    /// Resolves when a delete, or abandoning, asks this run to stop. A runner that never looks just finishes.
    async fn halted(&self);
}

/// An operation whose outcome is stored.
#[derive(Debug, Clone)]
pub struct Finished {
    /// The operation's id.
    pub operation: String,
    /// Where its instance lives.
    pub target: Target,
    /// Whether it succeeded.
    pub succeeded: bool,
    /// Whether the instance no longer exists, so that a dedicated namespace goes too.
    pub instance_removed: bool,
}

/// Says which operations still own what they made.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// The ids of all operations, on any replica, that are not yet cleaned up.
    async fn unfinished(&self) -> Result<HashSet<String>, Fault>;
}

/// Runs services of one kind. Any call may be dropped midway, and repeated on any replica.
#[async_trait]
pub trait Runner: Send + Sync {
    /// Starts the job or rejoins it, and waits for its end. After a [`Fault`] it is called again.
    async fn run(&self, job: &Job, journal: &dyn Journal) -> Result<Outcome, Fault>;

    /// What the decisions about `service` must know. A runner that wraps another must pass this on.
    fn rules(&self, _service: &Service) -> &dyn Rules {
        &NoRules
    }

    /// Removes what the run needed. It is called until it succeeds.
    async fn clean_up(&self, _finished: &Finished) -> Result<(), Fault> {
        Ok(())
    }

    /// Removes what belongs to no operation. List your own objects first and ask the ledger
    /// afterwards, or an operation accepted in between looks like an orphan.
    async fn sweep(&self, _ledger: &dyn Ledger) -> Result<(), Fault> {
        Ok(())
    }
}
