//! How the page writes figures, so that kerntune's command line writes them alike. It is not stable.

pub use crate::breakdown::{ModelProfile, model_page};
pub use crate::units::{counted, metric, micros};
