//! A module for each tool, and for each family of the user's own operations.

pub(crate) mod doctor;
pub(crate) mod lessons;
pub(crate) mod review;
pub(crate) mod settings;
pub(crate) mod setup;
pub(crate) mod setup_agents;
pub(crate) mod setup_checks;
pub(crate) mod todos;
pub(crate) mod tokens;
pub(crate) mod trust;
pub(crate) mod work;
