//! What a kind of service tells the pod runner.

use std::collections::BTreeMap;

use async_trait::async_trait;
use broker_core::{Fault, Job, Redactor, Results, Rules, Service, Values};
use bytes::Bytes;
use kind_support::{Exit, input_files};

use super::PodRun;
use crate::Sandbox;

/// See [`Program::follow_up`].
pub const REMARK_FILE: &str = "remark";

/// Results of a run, by their paths in `BUNDLE_OUTPUT`.
pub type ResultFiles = BTreeMap<String, Bytes>;

/// The container of one run. Only its image, command and arguments stand in the pod's spec.
#[derive(Default)]
pub struct Launch {
    /// The image.
    pub image: String,
    /// The image's `USER`, if that is known.
    pub user: String,
    /// In place of the image's entrypoint, unless it is empty.
    pub command: Vec<String>,
    /// The arguments. The node replaces `$(NAME)` in them by that variable.
    pub arguments: Vec<String>,
    /// Environment variables.
    pub variables: BTreeMap<String, String>,
    /// Files to mount, by path. One of more than 1 MiB arrives in parts, which Chandler's entrypoint joins.
    pub files: BTreeMap<String, Bytes>,
    /// Where they are mounted.
    pub files_folder: &'static str,
    /// The variable that names that folder, if there are any.
    pub files_variable: &'static str,
    /// Secrets of the sandbox to mount, each with its folder.
    pub secrets: Vec<(String, String)>,
    /// Kept for [`PodRun::note`], and not shown to the pod.
    pub notes: BTreeMap<String, String>,
}

impl Launch {
    /// For an image with the file interface: its argument is the action, and `BUNDLE_INPUT` has `vars` and the state.
    pub fn with_input_files(job: &Job, vars: &Values) -> Self {
        Self {
            arguments: vec![job.action.to_string()],
            files: input_files(vars, &job.state, job.binding.as_ref().map(|binding| &binding.state)),
            files_folder: "/var/run/bundle/input",
            files_variable: "BUNDLE_INPUT",
            ..Self::default()
        }
    }
}

/// A kind of service whose actions are pods. The [`PodRunner`](super::PodRunner) makes the sandbox, runs the pod at
/// most once, and reads its results from the Secret that has the pod's name.
///
/// Any call may be repeated. A permanent fault fails the operation, and after any other it is tried again.
#[async_trait]
pub trait Program: Rules {
    /// What to run. The sandbox is open by then.
    async fn launch(&self, pod: &PodRun<'_>) -> Result<Launch, Fault>;

    /// Whether `service` is one of its own, when several programs share a runner.
    fn runs(&self, _service: &Service) -> bool {
        true
    }

    /// The results of a job that needs no pod. The sandbox is not open.
    async fn without_pod(&self, _sandbox: &Sandbox<'_>, _job: &Job) -> Result<Option<Results>, Fault> {
        Ok(None)
    }

    /// Whether [`attend`](Self::attend) must be called while this job's pod runs.
    fn needs_attending(&self, _job: &Job) -> bool {
        false
    }

    /// Called every two seconds until it returns `true`.
    async fn attend(&self, _pod: &PodRun<'_>) -> Result<bool, Fault> {
        Ok(true)
    }

    /// Runs beside the pod until that ends, to tell the user through [`PodRun::report_obstacle`] what it waits for.
    async fn observe(&self, _pod: &PodRun<'_>) {}

    /// Results that the pod leaves somewhere else than in its Secret.
    async fn other_results(&self, _pod: &PodRun<'_>) -> Result<ResultFiles, Fault> {
        Ok(ResultFiles::new())
    }

    /// Corrects what an exit seems to say.
    fn interpret(&self, _job: &Job, _exit: &mut Exit) {}

    /// Does what is left after an instance's pod has ended well, and returns any further results.
    /// The file [`REMARK_FILE`] is what the success then says.
    async fn follow_up(&self, _pod: &PodRun<'_>) -> Result<ResultFiles, Fault> {
        Ok(ResultFiles::new())
    }

    /// Knows the job's secrets. It is called on a thread that may block.
    fn redactor(&self, job: &Job) -> Redactor {
        Redactor::for_job(job)
    }
}
