//! What models have used, and whose cap it counts against.

use std::fmt;

use cairn_models::Usage;
use cairn_sessions::Run;
use serde::{Deserialize, Serialize};

use crate::{CallContext, config::chosen::Chosen};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    pub usage: Usage,
    /// In dollars.
    pub cost: Option<f64>,
}

impl Spent {
    pub fn on(model: &Chosen, usage: Usage) -> Self {
        Self { usage, cost: model.cost(usage) }
    }
}

impl fmt::Display for Spent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage { input, cached_input, output, .. } = self.usage;
        match (input + output, cached_input) {
            (0, _) => return out.write_str("the server gave no token counts"),
            (_, 0) => write!(out, "{input} tokens in, {output} out")?,
            _ => write!(out, "{input} tokens in ({cached_input} cached), {output} out")?,
        }
        if let Some(cost) = self.cost {
            write!(out, ", ${cost:.4}")?;
        }
        Ok(())
    }
}

/// What a session spends on the Oracle and on discovery counts against its cap too.
pub fn charge_session(cx: &CallContext, spent: Spent) {
    if let Some(run) = cx.current_run() {
        add_spending(&run, spent);
    }
}

pub fn add_spending(run: &Run, Spent { usage, cost }: Spent) {
    run.spend(usage.input + usage.output, cost);
}
