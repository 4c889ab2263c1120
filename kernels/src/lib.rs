//! CPU kernels that run kerntune's schedules.
