//! What an outside agent's hooks tell its model unasked: where to look, and which lessons apply.

mod given;

use std::{collections::HashSet, fmt::Write, path::PathBuf};

use cairn_context::{Place, Topic, count_tokens, keywords, lessons_within};
use cairn_operation::{
    Authority, CallContext, Operation, Result, knowledge::advisor::lesson_advisor,
    workspace::in_workspace,
};
use cairn_repo::{Access, Roots, escape_controls, redact, truncate};
pub use given::Given;

const PLACE_TOKENS: usize = 800;
const LESSON_TOKENS: usize = 1000;
/// With the places, lessons stay under the 10,000 characters that Claude Code passes on.
const MAX_LESSON_BYTES: usize = 5500;
const MAX_PLACE_BYTES: usize = 3000;
const MAX_PROMPT_BYTES: usize = 20_000;
const MAX_SIGNATURE_BYTES: usize = 160;
const MAX_FILES: usize = 20;
const MIN_OWN_WORDS: usize = 2;

/// Gives the places and lessons for a user's prompt, other than those that were given before.
pub struct HintsForPrompt<'a> {
    pub prompt: &'a str,
    pub given: &'a Given,
}

/// Gives the lessons that are tied to some files, other than those that were given before.
pub struct HintsForFiles<'a> {
    pub paths: &'a [PathBuf],
    pub given: &'a Given,
}

impl Operation for HintsForPrompt<'_> {
    const NAME: &'static str = "hook prompt";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<String> {
        let task = truncate(self.prompt.trim(), MAX_PROMPT_BYTES);
        if !describes_work(task) {
            return Ok(String::new());
        }
        let roots = &cx.start()?;
        let places = in_workspace(cx, roots, |workspace| workspace.places(task))?;
        let paths: Vec<&str> = places.iter().map(|it| it.path.as_str()).collect();
        let code: Vec<&str> = places.iter().map(|it| it.code.as_str()).collect();
        let topic = Topic { task, paths: &paths, code: &code, ..Topic::default() };
        let lessons = new_lessons(cx, roots, &topic, self.given)?;
        Ok(new_places(roots, &places, self.given) + &lessons)
    }
}

impl Operation for HintsForFiles<'_> {
    const NAME: &'static str = "hook edit";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<String> {
        let roots = &cx.start()?;
        let named = self.paths.iter().take(MAX_FILES).filter(|path| !path.is_dir());
        let inside: Vec<_> = named.filter_map(|path| roots.resolve(path).ok()).collect();
        if inside.is_empty() {
            return Ok(String::new());
        }
        // A file that is about to be created has no text, but its folder may have lessons.
        let files: Vec<_> =
            inside.iter().flat_map(|path| roots.read(path, Access::Named)).collect();
        let paths: Vec<&str> = inside.iter().map(|path| path.as_str()).collect();
        let code: Vec<&str> = files.iter().map(|file| file.text.as_str()).collect();
        new_lessons(
            cx,
            roots,
            &Topic { paths: &paths, code: &code, ..Topic::default() },
            self.given,
        )
    }
}

/// Remarks such as "run the tests again" match some file in any repository. A prompt is about the code
/// only if it has a name, or words beyond those of any conversation about any code.
fn describes_work(prompt: &str) -> bool {
    let is_code = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        let has_humps =
            word.contains(char::is_lowercase) && word.chars().skip(1).any(char::is_uppercase);
        word.len() > "e.g".len() && (word.contains(['_', '.', '/', ':']) || has_humps)
    };
    let usual: HashSet<_> = keywords(include_str!("conversation_words.txt")).into_iter().collect();
    let is_own =
        |word: &&str| word.len() > 2 && keywords(word).iter().any(|it| !usual.contains(it));
    let own: HashSet<&str> = prompt.split(|c: char| !c.is_alphanumeric()).filter(is_own).collect();
    // Chinese and Japanese have no spaces.
    own.len() >= MIN_OWN_WORDS
        || own.iter().any(|word| word.len() > 20)
        || prompt.split_whitespace().any(is_code)
}

fn new_places(roots: &Roots, places: &[Place], given: &Given) -> String {
    let mut list = String::new();
    for Place { path, lines, signature, .. } in places {
        // Lines move as the agent edits, so a definition is known by its signature.
        let signature = truncate(signature.as_deref().unwrap_or_default(), MAX_SIGNATURE_BYTES);
        let line =
            escape_controls(format!("{path}:{lines}  {signature}").trim_end(), &[]).to_string();
        let has_room = list.len() + line.len() < MAX_PLACE_BYTES
            && count_tokens(&list) + count_tokens(&line) < PLACE_TOKENS;
        if has_room && given.add(&format!("{} {signature}", roots.native(path).display())) {
            let _ = writeln!(list, "- {line}");
        }
    }
    if list.is_empty() {
        return list;
    }
    let top = roots.first_folder().display().to_string();
    let introduction = include_str!("../../prompts/places.md");
    introduction.replace("{folder}", &escape_controls(&top, &[])) + &list
}

fn new_lessons(cx: &CallContext, roots: &Roots, topic: &Topic, given: &Given) -> Result<String> {
    let advisor = lesson_advisor(cx, roots)?;
    let key = |id: &str| format!("{} lesson {id}", roots.first_folder().display());
    let mut tokens = LESSON_TOKENS;
    loop {
        let (text, ids) = lessons_within(&advisor, topic, tokens, &|id| !given.has(&key(id)));
        if text.len() <= MAX_LESSON_BYTES {
            ids.iter().for_each(|id| _ = given.add(&key(id)));
            return Ok(redact(&text).0.into_owned());
        }
        tokens /= 2;
    }
}
