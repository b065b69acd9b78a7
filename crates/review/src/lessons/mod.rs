//! The tool `lessons`, and the step that adds one.

pub mod reply;
mod stats;

use std::{fmt::Write, path::PathBuf};

use cairn_host::sessions::access::calling_session;
use cairn_knowledge::{Draft, KnowledgeBase, Lesson, Lessons, Recorded, markdown::one_line};
use cairn_operation::{
    Audience, Authority, CallContext, Caller, Effect, Error, Operation, Result, TextReply, Tool,
    arguments::given,
    home::notes_home_of,
    knowledge::{
        editing::{change_notes, keep_lesson},
        knowledge_base, read_lessons,
    },
    notes::some_of,
};
use cairn_repo::{redact, truncate};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use reply::{LessonsData, LessonsReply, ShownLesson};

const DEFAULT_LIMIT: usize = 50;
const MAX_LINE_BYTES: usize = 160;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ManageLessons {
    pub op: LessonOp,
    pub id: Option<String>,
    pub query: Option<String>,
    pub limit: Option<usize>,
    /// When it applies
    pub context: Option<String>,
    /// What to do then
    pub action: Option<String>,
    pub rationale: Option<String>,
    pub category: Option<String>,
    pub tags: Option<Vec<String>>,
    /// The code that it is about
    pub paths: Option<Vec<String>>,
    pub symbols: Option<Vec<String>>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LessonOp {
    #[default]
    List,
    Search,
    Show,
    Add,
    Edit,
    Forget,
    Stats,
}

#[derive(Deserialize, JsonSchema)]
pub struct Codify {
    /// With context, action, rationale, category, tags, paths and symbols
    #[schemars(with = "Value")]
    lesson: Draft,
    source: Option<String>,
    /// The id of a lesson that says the same
    same_as: Option<String>,
}

impl Tool for ManageLessons {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/lessons.md");
    const EFFECT: Effect = Effect::Destructive;
}

impl Operation for ManageLessons {
    const NAME: &'static str = "lessons";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = LessonsReply;

    fn authority(&self) -> Authority {
        if matches!(self.op, LessonOp::Add | LessonOp::Edit | LessonOp::Forget) {
            Authority::Edit
        } else {
            Self::AUTHORITY
        }
    }

    fn run(self, cx: &CallContext) -> Result<LessonsReply> {
        let Self { context, action, rationale, category, tags, paths, symbols, .. } = self;
        let base = &knowledge_base(cx)?;
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        let id = || given(&self.id).ok_or(Error::bad_call("give the lesson's `id`"));
        let draft =
            Draft { context, action, rationale, category, source: None, tags, paths, symbols };
        let edited = id().ok().filter(|_| self.op == LessonOp::Edit);
        let known = edited.and_then(|id| Some(read_lessons(cx, base).find(id).ok()?.paths.clone()));
        let draft = with_paths_from_here(cx, draft, &known.unwrap_or_default())?;
        match self.op {
            LessonOp::Search if given(&self.query).is_none() => {
                Err(Error::bad_call("give some words as the `query`"))
            }
            LessonOp::List | LessonOp::Search => {
                let lessons = read_lessons(cx, base);
                Ok(list(base, &lessons, given(&self.query), given(&draft.category), limit))
            }
            LessonOp::Show => Ok(show(base, read_lessons(cx, base).find(id()?)?)),
            LessonOp::Stats => stats::of(cx, base, limit),
            LessonOp::Add => {
                let source = Some(cx.connection.caller.to_string());
                codify(cx, base, Draft { source, ..draft }, "", None)
            }
            LessonOp::Forget if matches!(cx.connection.caller, Caller::Session { .. }) => {
                Err(Error::Refused(
                    "a session does not forget lessons; the user does, with `cairn lessons forget`"
                        .into(),
                ))
            }
            LessonOp::Edit | LessonOp::Forget => {
                change_notes(cx, base, &format!("Changed the lesson {}", id()?), |edits| {
                    let mut lessons = read_lessons(cx, base);
                    let reply = match self.op {
                        LessonOp::Edit => {
                            recorded("Confirmed", &lessons.edit(id()?, draft, base.roots())?)
                        }
                        _ => {
                            let forgotten = lessons.forget(id()?)?.id.clone();
                            TextReply::new(
                                format!("Forgot {forgotten}\n"),
                                LessonsData::Forgotten { forgotten },
                            )
                        }
                    };
                    lessons.save(edits)?;
                    Ok(reply)
                })
            }
        }
    }
}

impl Tool for Codify {
    const DESCRIPTION: &'static str = "Keeps a lesson, or strengthens one that says nearly the same, as the tool `lessons` does with op add.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for Codify {
    const NAME: &'static str = "codify";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = LessonsReply;

    fn run(self, cx: &CallContext) -> Result<LessonsReply> {
        let run = calling_session(cx)?.and_then(|it| it.workflow).unwrap_or_default();
        let action = self.lesson.action.as_deref().unwrap_or_default();
        let key = format!("{} {}", run.id, truncate(action, 40));
        let draft = Draft {
            source: self.source.or(Some(run.name)),
            ..with_paths_from_here(cx, self.lesson, &[])?
        };
        codify(cx, &knowledge_base(cx)?, draft, &redact(&key).0, given(&self.same_as))
    }
}

fn codify(
    cx: &CallContext,
    base: &KnowledgeBase,
    draft: Draft,
    key: &str,
    same_as: Option<&str>,
) -> Result<LessonsReply> {
    let outcome = keep_lesson(cx, base, draft, key, same_as)?;
    Ok(recorded(if outcome.is_new { "Kept" } else { "Strengthened" }, &outcome))
}

/// Resolves the draft's paths from the caller's folder. Lessons show theirs from the knowledge base's
/// folder, so a path that the lesson has already, or that exists only from there, is meant so.
fn with_paths_from_here(cx: &CallContext, mut draft: Draft, known: &[String]) -> Result<Draft> {
    let roots = cx.roots()?;
    let here = notes_home_of(cx, &roots.native(roots.current_folder()))?;
    let base = knowledge_base(cx)?;
    for path in draft.paths.iter_mut().flatten().filter(|it| !it.trim().is_empty()) {
        let typed = path.trim();
        let fixed_part: PathBuf =
            typed.split('/').take_while(|it| !it.contains(['*', '?', '{'])).collect();
        let is_from_base = known.iter().any(|it| it == typed)
            || !here.join(&fixed_part).exists() && base.folder().join(&fixed_part).exists();
        let start = if is_from_base { base.folder() } else { &here };
        *path = start.join(typed).to_string_lossy().into_owned();
    }
    Ok(draft)
}

fn recorded(verb: &str, outcome: &Recorded) -> LessonsReply {
    let Recorded { lesson, warnings, .. } = outcome;
    let strength = match lesson.strength() {
        0 | 1 => String::new(),
        times => format!(", learnt {times} times"),
    };
    let text = format!("{verb} {}{strength}: {}\n", lesson.file, lesson.advice());
    TextReply::new(text, LessonsData::Recorded { lesson: lesson.clone(), is_new: outcome.is_new })
        .with_warnings(warnings)
}

fn list(
    base: &KnowledgeBase,
    lessons: &Lessons,
    query: Option<&str>,
    category: Option<&str>,
    limit: usize,
) -> LessonsReply {
    let newest_first = || {
        let mut all: Vec<&Lesson> = lessons.all().collect();
        all.sort_by(|one, other| other.timestamp.cmp(&one.timestamp));
        all
    };
    let mut found = query.map_or_else(newest_first, |it| lessons.search(it));
    found.retain(|lesson| {
        category.is_none_or(|it| it.to_lowercase() == lesson.category.to_lowercase())
    });
    let mut text = String::new();
    let mut shown = Vec::new();
    for lesson in found.iter().take(limit) {
        let advice = lesson.advice();
        let flags = lesson.flags(base.roots());
        let cut = if advice.len() > MAX_LINE_BYTES { "…" } else { "" };
        let heading = one_line(&format!("{} ({})", lesson.id, lesson.category));
        let _ = writeln!(text, "{heading}\n  {}{cut}", truncate(&advice, MAX_LINE_BYTES));
        if !flags.is_empty() {
            text += &format!("  Flagged: {}\n", some_of(&flags));
        }
        shown.push(ShownLesson::of(base, lesson));
    }
    match found.len() {
        0 if lessons.all().len() == 0 => {
            text += "There are no lessons; `cairn codify` keeps one.\n"
        }
        0 => text += "No lesson is like that.\n",
        count if count > limit => {
            text += &format!("And {} more; raise the limit, or search.\n", count - limit)
        }
        _ => {}
    }
    TextReply::new(text, LessonsData::List { lessons: shown, total: found.len() })
        .with_warnings(&lessons.warnings)
}

fn show(base: &KnowledgeBase, lesson: &Lesson) -> LessonsReply {
    let fields = [
        ("Id", lesson.id.clone()),
        ("File", lesson.file.clone()),
        ("Context", lesson.context.clone()),
        ("Action", lesson.action.clone()),
        ("Rationale", lesson.rationale.clone()),
        ("Category", lesson.category.clone()),
        ("Tags", lesson.tags.join(", ")),
        ("Paths", lesson.paths.join(", ")),
        ("Symbols", lesson.symbols.join(", ")),
        ("Source", format!("{} {}", lesson.source, lesson.timestamp).trim().to_owned()),
        (
            "Learnt again",
            some_of(&lesson.repeats.iter().map(|it| &it.timestamp).collect::<Vec<_>>()),
        ),
        ("Flagged", some_of(&lesson.flags(base.roots()))),
    ];
    let text: String = fields
        .iter()
        .filter(|it| !it.1.is_empty())
        .map(|(name, it)| format!("{name}: {it}\n"))
        .collect();
    TextReply::new(redact(&text).0, LessonsData::Shown(ShownLesson::of(base, lesson)))
}
