//! Runs reconciles: one at a time for each object, with back-off after each that fails.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    time::Duration,
};

use futures::{
    StreamExt,
    channel::mpsc::unbounded,
    stream::{FuturesUnordered, select},
};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use tokio::{sync::Semaphore, time::Instant};

use crate::{
    api::{Family, Key},
    binding, broker, instance,
    runtime::{Action, Context, Finished, ReconcileError, Work},
};

/// A reconcile gives up its turn before it calls a broker, so a slow broker keeps nobody else waiting.
const TURNS: usize = 24;
const RESYNC: Duration = Duration::from_mins(30);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
const LONGEST_CATALOG_RETRY: Duration = Duration::from_mins(1);
/// No alarm, and no stream of changes to other objects, has a failed call repeated sooner.
const SHORTEST_REST: Duration = FIRST_RETRY;
const AFTER_CONFLICT: Duration = Duration::from_millis(20);

/// Never ends. Dropping it stops every reconcile where it is, as a crash would.
pub(crate) async fn run(context: &Context) {
    let (again, repeats) = unbounded();
    let woken = context.graph.subscribe().map(|message| ScheduleRequest { message, run_at: Instant::now() });
    let mut due = pin!(scheduler(select(woken, repeats)));
    let (turns, mut failures) = (Semaphore::new(TURNS), HashMap::<Key, u32>::new());
    let mut running = FuturesUnordered::new();
    let mut busy = HashSet::new();
    let mut woken_meanwhile = HashSet::new();
    let mut resting = HashMap::<Key, Instant>::new();
    loop {
        tokio::select! {
            Some(key) = due.next() => match resting.remove(&key).filter(|until| *until > Instant::now()) {
                Some(until) => {
                    resting.insert(key.clone(), until);
                    again.unbounded_send(ScheduleRequest { message: key, run_at: until }).ok();
                }
                None if busy.insert(key.clone()) => running.push(reconcile(context, &turns, key)),
                None => drop(woken_meanwhile.insert(key)),
            },
            Some((key, finished)) = running.next() => {
                busy.remove(&key);
                if needs_rest(&key, &finished) {
                    resting.insert(key.clone(), Instant::now() + SHORTEST_REST);
                }
                let delay = delay(&key, finished, &mut failures);
                if let Some(delay) = woken_meanwhile.remove(&key).then_some(Duration::ZERO).or(delay) {
                    again.unbounded_send(ScheduleRequest { message: key, run_at: Instant::now() + delay }).ok();
                }
            },
            else => return,
        }
    }
}

async fn reconcile(context: &Context, turns: &Semaphore, key: Key) -> (Key, Finished) {
    let turn = turns.acquire().await.ok();
    // Boxed, so that an object that waits for its turn takes little memory.
    let mut finished = match key.family {
        Family::Broker => Box::pin(Work::run(context, &key, turn, broker::reconcile)).await,
        Family::Instance => Box::pin(Work::run(context, &key, turn, instance::reconcile)).await,
        Family::Policy => Box::pin(Work::run(context, &key, turn, instance::coverage::reconcile)).await,
        _ => Box::pin(Work::run(context, &key, turn, binding::reconcile)).await,
    };
    if finished.is_gone && key.family == Family::Broker {
        finished.outcome = Box::pin(broker::clear_up(context, &key)).await;
        finished.is_gone = finished.outcome.is_ok();
    }
    (key, finished)
}

/// A policy is woken by every entry that a relist writes.
fn needs_rest(key: &Key, finished: &Finished) -> bool {
    let has_failed = match &finished.outcome {
        Ok(_) | Err(ReconcileError::Paused(_)) => false,
        Err(ReconcileError::Cluster(error)) => !error.has_code(409),
        Err(ReconcileError::Blocked(_)) => true,
    };
    !finished.is_gone && ((finished.has_called && has_failed) || key.family == Family::Policy)
}

fn delay(key: &Key, finished: Finished, failures: &mut HashMap<Key, u32>) -> Option<Duration> {
    let mut back_off = || {
        let count = failures.entry(key.clone()).or_default();
        *count += 1;
        let longest = if key.family == Family::Broker { LONGEST_CATALOG_RETRY } else { LONGEST_RETRY };
        (FIRST_RETRY * (1 << (*count - 1).min(16))).min(longest).mul_f64(rand::random_range(1.0..1.2))
    };
    let delay = match finished.outcome {
        Ok(Action::Done) => {
            failures.remove(key);
            RESYNC
        }
        Ok(Action::Requeue(delay)) | Err(ReconcileError::Paused(delay)) => delay,
        Err(ReconcileError::Blocked(problem)) => back_off().max(problem.retry_after.unwrap_or_default()),
        Err(ReconcileError::Cluster(error)) if error.has_code(409) => AFTER_CONFLICT,
        Err(ReconcileError::Cluster(error)) => {
            tracing::warn!(object = %key, %error, "a reconcile failed and will be tried again");
            back_off()
        }
    };
    (!finished.is_gone).then_some(finished.alarm.map_or(delay, |alarm| alarm.min(delay)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::Reason,
        runtime::{Outcome, blocked},
    };

    #[test]
    fn only_a_reconcile_that_is_done_ends_the_back_off() {
        let (key, mut failures) = (Key::new(Family::Instance, Some("team"), "db"), HashMap::new());
        let mut after = |outcome: Outcome<Action>| {
            delay(&key, Finished { outcome, alarm: None, is_gone: false, has_called: true }, &mut failures).unwrap()
        };
        let failure = || Err(blocked(Reason::ProvisionCallFailed, "down"));

        assert!((FIRST_RETRY..FIRST_RETRY * 2).contains(&after(failure())));
        assert_eq!(after(Ok(Action::requeue(Duration::ZERO))), Duration::ZERO);
        assert!((FIRST_RETRY * 2..FIRST_RETRY * 4).contains(&after(failure())));
        assert_eq!(after(Ok(Action::Done)), RESYNC);
        assert!((FIRST_RETRY..FIRST_RETRY * 2).contains(&after(failure())));
    }
}
