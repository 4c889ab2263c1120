//! The database of schedules that kerntune has tuned.
