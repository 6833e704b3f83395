//! `chandler logs`.

use std::time::Duration;

use super::{arguments::Logs, output::say};
use crate::{
    lookup,
    shop::{Entry, Error, Health, Shop},
};

const PAUSE: Duration = Duration::from_millis(500);

/// The lines of `now` that follow those of `before`. Each is the end of one growing log.
fn new_lines<'a>(before: &str, now: &'a str) -> Vec<&'a str> {
    let (before, mut now): (Vec<_>, Vec<_>) = (before.lines().collect(), now.lines().collect());
    // A log is cut by bytes, so its first line may be only the end of one.
    let follows = |count: &usize| {
        before.len() >= *count && before.ends_with(&now[1..*count]) && before[before.len() - count].ends_with(now[0])
    };
    now.split_off((1..=now.len()).rev().find(follows).unwrap_or_default())
}

pub(crate) async fn run(shop: &dyn Shop, Logs { instance, binding, follow, .. }: Logs) -> Result<(), Error> {
    let mut item = match binding {
        Some(_) => lookup::binding(shop, &instance, binding.as_deref()).await?,
        None => lookup::instance(shop, &instance).await?,
    };
    let mut told = Vec::<Entry>::new();
    let mut shown = String::new();
    let mut message = None;
    loop {
        let (history, log) = tokio::try_join!(shop.history(&item), shop.log(&item))?;
        for Entry { time, reason, message } in history.iter().filter(|entry| !told.contains(entry)) {
            say(format!("{} {reason}: {message}", time.map(|time| format!("{time:.0}")).unwrap_or_default()))?;
        }
        new_lines(&shown, &log).into_iter().try_for_each(say)?;
        told = history;
        shown = if log.is_empty() { shown } else { log };
        let state = format!("{}: {}", item.status, item.message);
        if message.replace(state.clone()).as_ref() != Some(&state) {
            say(state.trim_end_matches([':', ' ']))?;
        }
        if !follow || item.health != Health::Working {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
        let Some(now) = shop.find(&item.name).await? else { return say("Deleted") };
        item = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_shown_once_as_the_end_of_the_log_moves_on() {
        assert_eq!(new_lines("", "one\ntwo"), ["one", "two"]);
        assert_eq!(new_lines("one\ntwo\nthree", "wo\nthree\nfour"), ["four"]);
        assert_eq!(new_lines("one\ntwo", "nine\nten"), ["nine", "ten"]);
        assert!(new_lines("one", "one").is_empty() && new_lines("one", "").is_empty());
    }
}
