//! Which folders a connection may make its roots.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reach {
    /// Only what is inside the roots that the connection started with.
    Start,
    /// Those roots, and with the user's consent any git repository that does not hold the home folder.
    Repositories {
        home: Option<PathBuf>,
        /// The roots that the client has announced, and what its user has agreed to.
        #[serde(default)]
        consented: Vec<PathBuf>,
    },
    Anywhere,
}
