//! The threads on which commands run.

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// A server mostly waits, and handing its small steps from thread to thread costs more than sharing them saves.
#[derive(clap::Args, Clone, Copy)]
pub(crate) struct Threads {
    /// How many threads serve
    #[arg(long, value_name = "COUNT", env = "CHANDLER_THREADS", default_value = "1")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: u16,
}

impl Threads {
    pub(crate) fn serve(self, server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
        let runtime = match self.threads {
            1 => Builder::new_current_thread().enable_all().build(),
            threads => Builder::new_multi_thread().worker_threads(threads.into()).enable_all().build(),
        };
        finish(runtime?, server)
    }
}

/// Other tasks go on while `command` waits at a prompt.
pub(crate) fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    finish(Runtime::new()?, command)
}

fn finish(runtime: Runtime, command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let result = runtime.block_on(command);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_millis(500));
    result
}
