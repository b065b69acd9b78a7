//! The workflows that come with Cairn.

/// Each workflow's name and file, in the order in which they are listed.
pub const BUILT_IN: [(&str, &str); 12] = [
    ("orchestrate", include_str!("../built-in/orchestrate.md")),
    ("deep-plan", include_str!("../built-in/deep-plan.md")),
    ("optimize", include_str!("../built-in/optimize.md")),
    ("build", include_str!("../built-in/build.md")),
    ("review", include_str!("../built-in/review.md")),
    ("refactor", include_str!("../built-in/refactor.md")),
    ("investigate", include_str!("../built-in/investigate.md")),
    ("export", include_str!("../built-in/export.md")),
    ("work", include_str!("../built-in/work.md")),
    ("plan", include_str!("../built-in/plan.md")),
    ("codify", include_str!("../built-in/codify.md")),
    ("generate", include_str!("../built-in/generate.md")),
];

/// What a new workflow's file starts as.
pub const STARTER: &str = include_str!("../prompts/starter.md");

/// This workflow runs first when the user wants an interview. Its result becomes the task.
pub(crate) const INTERVIEW: &str = include_str!("../prompts/interview.md");
