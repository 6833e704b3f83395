//! Bundles: their specs, their catalog entries, and what passes between a run and the broker.

mod background;
mod exit;
mod input;
mod lenient;
mod live_log;
mod parameters;
mod paths;
mod publish;
mod read_parameter;
mod spec;

pub use background::BackgroundPublisher;
pub use exit::{Exit, NOT_IMPLEMENTED, conclude};
pub use input::{contract_argument, input_files, vars};
pub use live_log::relay_log;
pub use paths::{is_file_name, is_result};
pub(crate) use publish::maintenance_info;
pub use publish::{CONTAINER, Container, INTERFACE_LABEL, Image, Interface, PROCESS, Process, Publisher, SPEC_LABEL};
pub use spec::Spec;
