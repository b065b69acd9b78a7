/// What the model is asked to do with a package.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preset {
    /// Nothing beyond the user's own words.
    #[default]
    Standard,
    Question,
    Plan,
    Review,
    DiffFollowUp,
}

impl Preset {
    pub(crate) fn instructions(self) -> &'static str {
        match self {
            Self::Standard => "",
            Self::Question => include_str!("../../presets/question.md"),
            Self::Plan => include_str!("../../presets/plan.md"),
            Self::Review => include_str!("../../presets/review.md"),
            Self::DiffFollowUp => include_str!("../../presets/diff-follow-up.md"),
        }
    }

    pub(crate) fn wants_diff(self) -> bool {
        matches!(self, Self::Review | Self::DiffFollowUp)
    }
}
