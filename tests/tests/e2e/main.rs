//! The command line as users run it. One module for each topic, linked once.

mod fixture;
mod workloads;
