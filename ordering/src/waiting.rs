//! Following an order to its end.

use std::time::Duration;

use client_osb::shop::{Error, Health, Kind, Name, Shop, Standing, Ticket};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::{Instant, sleep};

use crate::output::one_line;

const SHORTEST_PAUSE: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Trouble that passes by itself is over sooner. Longer trouble is worth a person's look.
const STUCK_PATIENCE: Duration = Duration::from_secs(10);
/// Outlasts the restart of a broker or an API server.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn pause(elapsed: Duration) -> Duration {
    (elapsed / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

fn describe_command(name: &Name) -> String {
    match &name.binding {
        Some(binding) => format!("chandler describe binding {} {binding}", name.instance),
        None => format!("chandler describe instance {}", name.instance),
    }
}

/// Returns how the order ended, if it did not fail. The spinner shows only on a terminal.
pub(crate) async fn wait(
    shop: &dyn Shop,
    ticket: &Ticket,
    timeout: Duration,
    board: &MultiProgress,
) -> Result<Standing, Error> {
    let style = ProgressStyle::with_template("{spinner} {prefix} [{elapsed}] {wide_msg}")
        .unwrap_or(ProgressStyle::default_spinner());
    let subject = one_line(&format!("the {} of {}", ticket.action, ticket.name.own()));
    let spinner = board.add(
        ProgressBar::new_spinner()
            .with_style(style)
            .with_prefix(one_line(&ticket.name.to_string()))
            .with_finish(ProgressFinish::AndClear),
    );
    let (started, mut stuck, mut answered) = (Instant::now(), Duration::ZERO, Instant::now());
    loop {
        let Standing { health, effect, message, advice, retry_after } = match shop.standing(ticket).await {
            // These tell of the look, and not of the order.
            Err(error)
                if matches!(error.kind, Kind::Unavailable | Kind::Failed) && answered.elapsed() < OUTAGE_PATIENCE =>
            {
                Standing { retry_after: Some(Duration::from_secs(1)), ..Standing::new(Health::Working, error.message) }
            }
            standing => {
                answered = Instant::now();
                standing?
            }
        };
        let explained = |state: &str| format!("{subject} {state}: {message}\n{advice}").trim_end().to_owned();
        match health {
            Health::Ready => return Ok(Standing::done(effect, message)),
            Health::Failed => return Err(Kind::Failed.because(explained("failed"))),
            Health::Stuck if stuck >= STUCK_PATIENCE => return Err(Kind::Unfinished.because(explained("is stuck"))),
            _ if started.elapsed() >= timeout => {
                let state = format!("is not done after {}", humantime::format_duration(timeout));
                let command = describe_command(&ticket.name);
                return Err(Kind::Unfinished
                    .because(format!("{}\nIt goes on; `{command}` shows how far it is.", explained(&state))));
            }
            _ => {}
        }
        spinner.set_message(one_line(&message));
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        let pause = pause(started.elapsed())
            .max(retry_after.unwrap_or_default())
            .min(timeout.saturating_sub(started.elapsed()));
        stuck += if health == Health::Stuck { pause } else { Duration::ZERO };
        sleep(pause).await;
    }
}
