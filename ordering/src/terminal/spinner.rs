//! Waiting for an order, with a spinner that shows only on a terminal.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::output::one_line;
use crate::{
    shop::{Error, OrderState, Shop, Ticket},
    waiting,
};

const TEMPLATE: &str = "{spinner} {prefix} [{elapsed}] {wide_msg}";
const TICK: Duration = Duration::from_millis(100);

pub(super) async fn wait(
    shop: &dyn Shop,
    ticket: &Ticket,
    timeout: Duration,
    board: &MultiProgress,
) -> Result<OrderState, Error> {
    let spinner = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template(TEMPLATE).unwrap_or(ProgressStyle::default_spinner()))
        .with_prefix(one_line(&ticket.name.to_string()))
        .with_finish(ProgressFinish::AndClear);
    let spinner = board.add(spinner);
    let show = |progress: &str| {
        spinner.set_message(one_line(progress));
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(TICK);
        }
    };
    waiting::wait(shop, ticket, timeout, show).await
}
