//! When credentials are replaced, and how long the old ones go on working.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::BindingWork;
use crate::{
    api::{Binding, Reason, options},
    order::Parameters,
    runtime::{Outcome, blocked},
};

const DEFAULT_OVERLAP: Duration = Duration::from_hours(1);
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(1);
/// For credentials that are due on arrival, which would otherwise be replaced without pause.
const LIFE_WHEN_BORN_DUE: SignedDuration = SignedDuration::from_mins(1);

/// What a binding's annotations ask for.
pub(crate) struct Schedule {
    every: Option<Duration>,
    overlap: Option<Duration>,
}

impl Schedule {
    pub(crate) fn of(binding: &Binding) -> Result<Self, String> {
        let read = |name| binding.annotation(name).map(|text| options::duration(name, text)).transpose();
        Ok(Self { every: read(options::ROTATE_EVERY)?, overlap: read(options::ROTATION_OVERLAP)? })
    }

    /// Leaves a tenth of the time to `renew_before`, or a third of that to `expires_at`, for the rotation itself.
    fn due(
        &self,
        bound: Timestamp,
        renew_before: Option<Timestamp>,
        expires_at: Option<Timestamp>,
    ) -> Option<Timestamp> {
        let until = |time: Option<Timestamp>| time.map(|time| time.duration_since(bound));
        let lives = [until(renew_before).map(|life| life / 10 * 9), until(expires_at).map(|life| life / 3 * 2)];
        let of_broker = lives.into_iter().flatten().filter(SignedDuration::is_positive).min();
        let of_broker = of_broker.or(renew_before.or(expires_at).map(|_| LIFE_WHEN_BORN_DUE));
        let life = of_broker.into_iter().chain(self.every.and_then(|every| every.try_into().ok())).min()?;
        bound.checked_add(life.max(SHORTEST_LIFE)).ok()
    }

    /// When to unbind credentials that were replaced `now`.
    pub(super) fn end_of_overlap(&self, now: Timestamp, expires_at: Option<Timestamp>) -> Timestamp {
        let default = self.every.unwrap_or(DEFAULT_OVERLAP).min(DEFAULT_OVERLAP);
        match (self.overlap, expires_at) {
            (None, Some(end)) if self.every.is_none() => end,
            (overlap, _) => {
                now.checked_add(overlap.unwrap_or(default)).unwrap_or(now).min(expires_at.unwrap_or(Timestamp::MAX))
            }
        }
    }
}

pub(super) fn schedule(work: &BindingWork) -> Outcome<Schedule> {
    Schedule::of(work).map_err(|cause| blocked(Reason::InvalidRotationSchedule, cause))
}

pub(super) fn has_deadline(binding: &Binding) -> bool {
    let status = &binding.status;
    status.renew_before.or(status.expires_at).is_some() || binding.annotation(options::ROTATE_EVERY).is_some()
}

/// Whether the time has come, the user has asked, or the parameters have changed. Sets the alarm if not.
pub(super) fn is_due(work: &mut BindingWork<'_>, parameters: Option<&Parameters>) -> Outcome<bool> {
    let (Some(bound_at), Some(sent)) = (work.status.bound_at, work.status.external_properties.as_ref()) else {
        return Ok(false);
    };
    let is_asked =
        work.annotation(options::ROTATE).is_some_and(|asked| Some(asked) != sent.rotation_request.as_deref());
    let has_changed = parameters.is_some_and(|now| now.properties().parameter_checksum != sent.parameter_checksum);
    let due = schedule(work)?.due(bound_at, work.status.renew_before, work.status.expires_at);
    due.into_iter().chain(work.status.expires_at).for_each(|time| work.wake_at(time));
    Ok(is_asked || has_changed || due.is_some_and(|due| due <= Timestamp::now()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn schedule(every: Option<u64>, overlap: Option<u64>) -> Schedule {
        Schedule { every: every.map(Duration::from_secs), overlap: overlap.map(Duration::from_secs) }
    }

    #[test]
    fn rotation_comes_before_the_earliest_deadline_and_never_without_pause() {
        for (every, renew_before, expires_at, due) in [
            (None, None, None, None),
            (None, Some(100), Some(300), Some(90)),
            (None, None, Some(300), Some(200)),
            (Some(50), Some(100), None, Some(50)),
            (None, Some(-5), Some(30), Some(20)),
            (None, Some(-5), Some(-1), Some(60)),
        ] {
            assert_eq!(schedule(every, None).due(at(0), renew_before.map(at), expires_at.map(at)), due.map(at));
        }
    }

    #[test]
    fn old_credentials_last_until_they_expire_or_the_overlap_ends() {
        for (every, overlap, expires_at, end) in [
            (None, None, None, 3600),
            (None, None, Some(9000), 9000),
            (Some(60), None, Some(9000), 60),
            (Some(60), Some(90), None, 90),
            (None, Some(90), Some(30), 30),
        ] {
            assert_eq!(schedule(every, overlap).end_of_overlap(at(0), expires_at.map(at)), at(end));
        }
    }
}
