//! The search, statistics and log of kerntune.
