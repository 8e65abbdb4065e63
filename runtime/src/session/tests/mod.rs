//! What only settings from within the crate can bring about.

mod ahead;
mod lost_work;
mod tuning;
