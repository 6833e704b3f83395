//! Tests that need no server but Chandler itself.

mod accounts;
mod authoring;
mod bindings;
mod classic;
mod configuration;
mod console;
mod containment;
mod corpus;
mod digits;
mod disks;
mod files;
mod instances;
mod keys;
mod limits;
mod listings;
mod manual;
mod ordering;
mod processes;
mod quick_start;
mod registry;
mod simulation;
mod state;
mod store;
mod templates;
mod ways_out;
