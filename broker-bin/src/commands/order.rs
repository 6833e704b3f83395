//! The commands for ordering services, at a cluster's catalog or at one broker.

use ordering::Command;

use crate::{backends::controller, trial};

pub(crate) async fn run(command: Command) -> anyhow::Result<()> {
    let mut place = command.place().clone();
    if place.broker.as_deref() == Some("local") {
        trial::point_at_it(&mut place)?;
    }
    Ok(match place.open_broker()? {
        Some(shop) => command.run(&shop).await,
        None => command.run(&*controller::shop(place).await?).await,
    }?)
}
