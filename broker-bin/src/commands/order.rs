//! The commands for ordering services, at a cluster's catalog or at one broker.

use ordering::Command;

use crate::{features::if_built, trial};

pub(crate) async fn run(command: Command) -> anyhow::Result<()> {
    let mut place = command.place().clone();
    if place.broker.as_deref() == Some("local") {
        trial::point_at_it(&mut place)?;
    }
    match place.open_broker()? {
        Some(shop) => Ok(command.run(&shop).await?),
        None => {
            if_built!("cluster", "give --broker URL, since ordering from a cluster", in_cluster(command, place).await)
        }
    }
}

#[cfg(feature = "cluster")]
async fn in_cluster(command: Command, place: ordering::Place) -> anyhow::Result<()> {
    let cluster = client_kubernetes::Cluster::connect_as_user(place.context).await.map_err(|error| {
        ordering::shop::Kind::Invalid.because(format!("{error}\nTo call a broker and no cluster, give --broker URL."))
    })?;
    Ok(command.run(&service_catalog::CatalogShop::open(cluster, place.namespace).await?).await?)
}
