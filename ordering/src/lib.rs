//! Ordering services by name, at any [`Shop`](shop::Shop): one broker, or a cluster's catalog.
//!
//! The feature `terminal` adds the commands of `chandler`. The rest reads no input and prints nothing.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use ordering::{lookup, shop::*, wait};
//!
//! # async fn example(shop: &dyn Shop) -> Result<(), Error> {
//! let service = &lookup::service(shop, "postgresql").await?;
//! let order = Order::Provision { service, plan: lookup::plan(service, "small")?, parameters: Parameters::default() };
//! let ticket = shop.place(&Item { name: Name::new("db", None), ..Item::default() }, order).await?;
//! wait(shop, &ticket, Duration::from_secs(600), |progress| println!("{progress}")).await?;
//! # Ok(())
//! # }
//! ```

pub mod advice;
mod direct;
mod form;
pub mod hiding;
pub mod lookup;
pub mod shop;
#[cfg(feature = "terminal")]
mod terminal;
mod waiting;

pub use direct::BrokerShop;
#[cfg(feature = "terminal")]
pub use terminal::{Command, Format, ParameterFlags, Place, explain, pair};
pub use waiting::wait;
