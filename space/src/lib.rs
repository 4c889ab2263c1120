//! Workloads, schedule rules and search spaces for kerntune.
