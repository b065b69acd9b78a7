use serde::{Deserialize, Serialize};

/// What the model is asked to do with a package.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// Nothing beyond the user's own words.
    #[default]
    Standard,
    Question,
    Plan,
    Review,
    DiffFollowUp,
    /// For an agent that has Cairn's tools, and so needs only maps of the files.
    McpBuilder,
}

impl Preset {
    pub const ALL: [Self; 6] = [
        Self::Standard,
        Self::Question,
        Self::Plan,
        Self::Review,
        Self::DiffFollowUp,
        Self::McpBuilder,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Question => "question",
            Self::Plan => "plan",
            Self::Review => "review",
            Self::DiffFollowUp => "diff-follow-up",
            Self::McpBuilder => "mcp-builder",
        }
    }

    pub fn purpose(self) -> &'static str {
        match self {
            Self::Standard => "adds nothing to the prompt",
            Self::Question => "asks for an answer, with evidence",
            Self::Plan => "asks for a plan",
            Self::Review => "asks for a review; includes the diff",
            Self::DiffFollowUp => "asks whether a change did what was agreed; includes the diff",
            Self::McpBuilder => {
                "has an agent with Cairn's tools build it; shows files as code maps"
            }
        }
    }

    pub(crate) fn instructions(self) -> &'static str {
        match self {
            Self::Standard => "",
            Self::Question => include_str!("../../presets/question.md"),
            Self::Plan => include_str!("../../presets/plan.md"),
            Self::Review => include_str!("../../presets/review.md"),
            Self::DiffFollowUp => include_str!("../../presets/diff-follow-up.md"),
            Self::McpBuilder => include_str!("../../presets/mcp-builder.md"),
        }
    }

    pub(crate) fn wants_diff(self) -> bool {
        matches!(self, Self::Review | Self::DiffFollowUp)
    }
}
