//! From a task to the code that it needs, within a token budget. Internal to Cairn: no public API.
//!
//! A [`Workspace`] is a root and its cache. [`Workspace::context`] works in four stages:
//!
//! 1. `index` brings the word index up to date. It parses nothing, so it scales to any tree.
//! 2. `rank` scores every file from the index, then parses the best few and scores their definitions.
//! 3. `fit` spends the budget on those, on their tests, and on maps of what `graph` says they use.
//! 4. `package` renders the text and counts it.
//!
//! [`Workspace::pack`], [`Workspace::map`] and [`Workspace::tree`] reuse the later stages for files
//! that the caller chooses.

mod cache;
mod error;
mod fit;
mod graph;
mod index;
mod map;
mod pack;
mod package;
mod rank;
mod sources;
mod terms;
mod tokens;
mod tree;
mod workspace;

pub use error::{Error, Result};
pub use fit::{Context, ContextRequest, RankedDefinition, RankedFile};
pub use map::{Expand, Map, MapRequest, MappedFile};
pub use pack::PackRequest;
pub use package::{Format, Mode, Package, PackedFile, Preset};
pub use rank::Strength;
pub use tokens::{TOKENIZER, count_tokens};
pub use tree::{Tree, TreeRequest};
pub use workspace::Workspace;
