//! How large a space may be.

/// The most knobs that a space or a schedule may have.
pub(crate) const MAX_KNOBS: usize = 1024;
/// The most values that one knob may have.
pub(crate) const MAX_VALUES: usize = 1 << 20;

pub(crate) fn too_many() -> String {
    format!("it has more than the limit of {MAX_VALUES} values")
}
