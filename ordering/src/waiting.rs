//! Following an order to its end.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::shop::{Error, Health, Kind, Name, OrderState, Shop, Ticket};

const SHORTEST_PAUSE: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Trouble that passes by itself is over sooner. Longer trouble is worth a person's look.
const STUCK_PATIENCE: Duration = Duration::from_secs(10);
/// Outlasts the restart of a broker or an API server.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(120);

fn pause(elapsed: Duration) -> Duration {
    (elapsed / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

fn describe_command(name: &Name) -> String {
    match &name.binding {
        Some(binding) => format!("chandler describe binding {} {binding}", name.instance),
        None => format!("chandler describe instance {}", name.instance),
    }
}

/// Returns how the order ended, if it did not fail. `show` is given the progress after each look.
pub async fn wait(
    shop: &dyn Shop,
    ticket: &Ticket,
    timeout: Duration,
    mut show: impl FnMut(&str),
) -> Result<OrderState, Error> {
    let name = ticket.name.own().split_whitespace().collect::<Vec<_>>().join(" ");
    let subject = format!("the {} of {name}", ticket.action);
    let started = Instant::now();
    let mut stuck = Duration::ZERO;
    let mut answered = Instant::now();
    loop {
        let OrderState { health, effect, message, advice, retry_after } = match shop.state(ticket).await {
            // These tell of the look, and not of the order.
            Err(error)
                if matches!(error.kind, Kind::Unavailable | Kind::Failed) && answered.elapsed() < OUTAGE_PATIENCE =>
            {
                OrderState {
                    retry_after: Some(Duration::from_secs(1)),
                    ..OrderState::new(Health::Working, error.message)
                }
            }
            state => {
                answered = Instant::now();
                state?
            }
        };
        let explained = |state: &str| format!("{subject} {state}: {message}\n{advice}").trim_end().to_owned();
        match health {
            Health::Ready => return Ok(OrderState::done(effect, message)),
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
        show(&message);
        let pause = pause(started.elapsed())
            .max(retry_after.unwrap_or_default())
            .min(timeout.saturating_sub(started.elapsed()));
        stuck += if health == Health::Stuck { pause } else { Duration::ZERO };
        sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use broker_core::Action;

    use super::*;
    use crate::shop::mock::MockShop;

    /// Waits at a shop that gives these answers in turn, and then repeats the last.
    async fn wait_for(mut answers: Vec<Result<OrderState, Error>>) -> (Result<OrderState, Error>, Vec<String>) {
        let (mut shop, mut shown) = (MockShop::new(), Vec::new());
        shop.expect_on_state()
            .returning(move || if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() });
        let name = Name::new("db", None);
        let ticket = Ticket { name, action: Action::Provision, mark: ().into(), has_ended: false, credentials: None };
        let ending = wait(&shop, &ticket, Duration::from_secs(600), |progress| shown.push(progress.to_owned())).await;
        (ending, shown)
    }

    #[tokio::test(start_paused = true)]
    async fn a_short_outage_is_shown_and_waited_out() {
        let answers = vec![Err(Kind::Unavailable.because("down")), Ok(OrderState::new(Health::Ready, "made"))];

        let (ending, shown) = wait_for(answers).await;

        assert_eq!(ending.unwrap().message, "made");
        assert_eq!(shown, ["down"]);
    }

    #[tokio::test(start_paused = true)]
    async fn each_way_of_not_ending_well_has_its_kind() {
        for (answer, kind, start) in [
            (Err(Kind::Unavailable.because("down")), Kind::Unavailable, "down"),
            (Err(Kind::Forbidden.because("no")), Kind::Forbidden, "no"),
            (Ok(OrderState::new(Health::Failed, "full")), Kind::Failed, "the provision of db failed: full"),
            (Ok(OrderState::new(Health::Stuck, "full")), Kind::Unfinished, "the provision of db is stuck: full"),
            (Ok(OrderState::new(Health::Working, "")), Kind::Unfinished, "the provision of db is not done after 10m"),
        ] {
            let error = wait_for(vec![answer]).await.0.unwrap_err();
            assert_eq!(error.kind, kind, "{error}");
            assert!(error.message.starts_with(start), "{error}");
        }
    }
}
