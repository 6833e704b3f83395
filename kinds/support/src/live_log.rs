//! The end of a bundle's output, while it runs.

use std::{convert::Infallible, time::Duration};

use broker_core::{Journal, Redactor};
use tokio::time::Instant;

use crate::Exit;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const SHOWN_LINES: usize = 40;

/// Keeps giving `journal` the redacted end of a run's output, less often as the run gets older.
///
/// `look` returns the output and the results so far. It should read well over 40 lines, so that a
/// secret of many lines is still recognised when its start is no longer shown.
pub async fn relay_log<F>(journal: &dyn Journal, look: impl Fn() -> F) -> Infallible
where
    F: Future<Output = Option<(Exit, Redactor)>>,
{
    let started = Instant::now();
    loop {
        tokio::time::sleep((started.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        let Some((mut so_far, redactor)) = look().await else { continue };
        // Half of a secret would not be recognised.
        so_far.log.truncate(so_far.log.rfind('\n').unwrap_or_default());
        let log = tokio::task::spawn_blocking(move || so_far.with_own_secrets(redactor).redact(&so_far.log));
        if let Ok(log) = log.await {
            let start = log.rmatch_indices('\n').nth(SHOWN_LINES - 1).map_or(0, |(end, _)| end + 1);
            journal.log(log[start..].to_owned());
        }
    }
}
