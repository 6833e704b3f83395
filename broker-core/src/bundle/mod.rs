//! Bundles: their specs, their catalog entries, and what passes between a run and the broker.

mod background;
mod exchange;
mod lenient;
mod live_log;
mod parameters;
mod publish;
mod read_parameter;
mod spec;

pub use background::BackgroundPublisher;
pub use exchange::{Exit, NOT_IMPLEMENTED, conclude, contract_argument, input_files, vars};
pub use live_log::relay_log;
pub(crate) use publish::maintenance_info;
pub use publish::{CONTAINER, Container, INTERFACE_LABEL, Image, Interface, PROCESS, Process, Publisher, SPEC_LABEL};
pub use spec::Spec;
