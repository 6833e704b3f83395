//! Which of several replicas to believe, when each has a thing of its own: a configuration, or a folder on its disk.
//!
//! An edition that is new replaces the current one. One that was current before is behind, and comes back only when
//! nobody has the current one any more. To find that out it sets a challenge, which whoever has that one clears.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::ids;

const REMEMBERED: usize = 16;
/// How long a challenge must stand, and how long a replica waits before it sets another.
const PATIENCE: Duration = Duration::from_secs(9);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Edition {
    pub(super) current: String,
    earlier: Vec<String>,
    challenge: Option<String>,
}

impl Edition {
    pub(super) fn has_replaced(&self, digest: &str) -> bool {
        self.earlier.iter().any(|earlier| earlier == digest)
    }

    pub(super) fn is_challenged(&self) -> bool {
        self.challenge.is_some()
    }

    pub(super) fn move_to(&mut self, digest: &str) {
        if self.current != digest {
            self.earlier.retain(|earlier| earlier != digest);
            self.earlier.truncate(REMEMBERED - 1);
            self.earlier.insert(0, std::mem::replace(&mut self.current, digest.to_owned()));
            self.challenge = None;
        }
    }

    pub(super) fn forget_earlier(&mut self) {
        (self.earlier, self.challenge) = (Vec::new(), None);
    }
}

/// One replica's part in the challenges of one edition.
#[derive(Default)]
pub(super) struct Contest {
    standing: Option<(String, Instant)>,
    challenged: Option<Instant>,
}

impl Contest {
    /// Defends `own` if it is current, and challenges the current edition if that has replaced `own`.
    /// Once that is won, `own` counts as new.
    pub(super) fn step(&mut self, edition: &mut Edition, own: &str) {
        if edition.current == own {
            edition.challenge = None;
        }
        if !edition.has_replaced(own) {
            self.standing = None;
            return;
        }
        let since = self.standing.take().filter(|(seen, _)| edition.challenge.as_ref() == Some(seen));
        self.standing = since.or_else(|| Some((edition.challenge.clone()?, Instant::now())));
        if self.standing.as_ref().is_some_and(|(_, since)| since.elapsed() >= PATIENCE) {
            edition.earlier.retain(|earlier| earlier != own);
        } else if edition.challenge.is_none() && self.challenged.is_none_or(|at| at.elapsed() >= PATIENCE) {
            (edition.challenge, self.challenged) = (Some(ids::random()), Some(Instant::now()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_earlier_edition_comes_back_only_when_nobody_defends_the_current_one() {
        let (mut edition, mut behind, mut ahead) = (Edition::default(), Contest::default(), Contest::default());
        ["old", "new"].into_iter().for_each(|digest| edition.move_to(digest));
        for (is_defended, stays_behind) in [(true, true), (false, false)] {
            for _ in 0..60 {
                behind.step(&mut edition, "old");
                tokio::time::advance(Duration::from_secs(1)).await;
                if is_defended {
                    ahead.step(&mut edition, "new");
                }
            }
            assert_eq!(edition.has_replaced("old"), stays_behind);
        }
    }
}
