//! End-to-end tests of kerntune.
