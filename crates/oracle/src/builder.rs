//! The Context Builder: the ranking, then discovery, then the Oracle, as far as each is wanted.

use cairn_context::{
    Context, ContextRequest, Mode, Package, PackedFile, Sections, SelectedDiff, Selection, Slice,
    View,
};
use cairn_operation::{
    CallContext, Result,
    config::{Config, chosen::Roster, providers::without_keys},
    contexts::{replace_selection, with_slices},
    workspace::in_workspace,
};
use cairn_repo::{Access, RepoPath, Roots};
use serde::Serialize;

use crate::{
    answer::Consultation,
    chat::Chat,
    consult::{Listener, Question, blame_window, consult, package_room},
    discovery::{Discovery, discover},
};

/// The share of a budget that is left for code when its lines are numbered and notes go with it.
const CODE_PERCENT: usize = 75;
const LEAST_REPLY_BUDGET: usize = 500;

pub(crate) struct BuildRequest<'a> {
    pub(crate) request: ContextRequest,
    pub(crate) config: &'a Config<'a>,
    pub(crate) roots: &'a Roots,
    pub(crate) explores: bool,
    /// The budget is lowered until the caller takes the package in one reply.
    pub(crate) fits_reply: bool,
    /// With `Some`, what is found becomes the caller's selection, together with the files in this.
    pub(crate) selects: Option<Selection>,
    /// Who is to answer from the package, and in which new chat.
    pub(crate) oracle: Option<(Roster, Chat)>,
    pub(crate) listener: Listener<'a>,
}

#[derive(Serialize)]
pub struct Built {
    /// The package in this context is the one that the Oracle got.
    #[serde(flatten)]
    pub context: Context,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discovery: Option<Discovery>,
    #[serde(flatten)]
    pub consultation: Option<Consultation>,
}

pub(crate) fn build_context(cx: &CallContext, build_request: BuildRequest) -> Result<Built> {
    let BuildRequest {
        mut request,
        config,
        roots,
        explores,
        fits_reply,
        selects,
        oracle,
        listener,
    } = build_request;
    let (selects, kept) = (selects.is_some(), selects.unwrap_or_default());
    request.task = without_keys(&config.keys(), &request.task);
    let room = oracle.as_ref().map_or(usize::MAX, |(roster, _)| package_room(roster));
    let mut budget = request.budget.min(room);
    let is_window_the_limit = room <= request.budget;
    request.budget =
        if oracle.is_some() { (budget.saturating_mul(CODE_PERCENT) / 100).max(1) } else { budget };
    // Tokens say only roughly how many bytes and lines there are.
    let smaller_budget = |package: &Package| {
        let smaller = cx.connection.limits.smaller_budget(&package.text, package.tokens);
        smaller.filter(|it| fits_reply && !cx.is_user() && *it >= LEAST_REPLY_BUDGET)
    };
    // If the task alone needs more than a reply takes, the reply comes in pages.
    let fitted = in_workspace(cx, roots, |it| it.context_that_fits(&request, smaller_budget));
    let (mut context, smaller) = fitted.map_err(|error| match &oracle {
        Some((roster, _)) => blame_window(error, roster, is_window_the_limit),
        None => error,
    })?;
    budget = smaller.unwrap_or(budget);
    context.package.warnings.extend(config.warnings());
    let explores = explores && config.discovery_name().is_some();
    if !explores && !selects && oracle.is_none() {
        return Ok(Built { context, discovery: None, consultation: None });
    }
    let mut selection = Selection {
        files: context.package.files.iter().filter_map(|file| view_of(roots, file)).collect(),
        diff: request.compare.map(|compare| match &kept.diff {
            Some(diff) if diff.compare == compare => diff.clone(),
            _ => SelectedDiff { compare, paths: Vec::new() },
        }),
        prompt: request.task,
        preset: request.preset,
        budget: Some(budget),
        is_numbered: oracle.is_some(),
        ..Selection::default()
    };
    let diff = selection.diff.clone();
    let keeps_files = !kept.files.is_empty();
    let keep = |selection: &mut Selection| {
        for (path, view) in kept.files.clone() {
            selection.widen(roots, path, view);
        }
    };
    keep(&mut selection);
    let discovery = if explores {
        discover(cx, config, roots, &context, &mut selection, listener)?
    } else {
        None
    };
    selection.diff = diff.or(selection.diff);
    let why = |path: &RepoPath| {
        let ranked = context.package.files.iter().find(|ranked| ranked.path == *path);
        ranked.map_or("chosen by discovery".to_owned(), |ranked| ranked.why.clone())
    };
    let found = selection.files.keys().filter(|it| !kept.files.contains_key(*it));
    selection.reasons =
        found.map(|it| (it.as_str().to_owned(), why(it))).chain(kept.reasons).collect();
    if keeps_files {
        selection.older =
            selection.files.keys().filter(|it| !kept.files.contains_key(*it)).cloned().collect();
        keep(&mut selection);
    }
    // Finding nothing is no reason to lose what the caller had.
    if selects && (!selection.files.is_empty() || selection.diff.is_some()) {
        replace_selection(cx, selection.clone())?;
    }
    let was_explored = discovery.as_ref().is_some_and(|it| it.fell_back.is_none());
    let (consultation, mut package) = match oracle {
        Some((roster, chat)) => {
            let question = Question { config, roots, roster: &roster, chat, selection, listener };
            let (consultation, package) = consult(cx, question)?;
            (Some(consultation), package)
        }
        None if was_explored || keeps_files => {
            let render = |selection: &mut Selection| {
                let rendering = in_workspace(cx, roots, |it| it.render(selection, request.format))?;
                let mut package = rendering.package(Sections::ALL);
                package.skipped.extend(rendering.reduced);
                Result::Ok(package)
            };
            let mut package = render(&mut selection)?;
            while let Some(smaller) = smaller_budget(&package) {
                selection.budget = Some(smaller);
                let Ok(fitted) = render(&mut selection) else { break };
                package = fitted;
            }
            package.warnings.extend(config.warnings());
            (None, package)
        }
        None => return Ok(Built { context, discovery, consultation: None }),
    };
    for file in package.files.iter_mut().filter(|file| file.why.is_empty()) {
        file.why = why(&file.path);
    }
    if !was_explored {
        context.package.skipped.retain(|skipped| !package.skipped.contains(skipped));
        package.skipped.append(&mut context.package.skipped);
    }
    Ok(Built { context: Context { package, ..context }, discovery, consultation })
}

/// `None` for a code map, since the selected files bring in their own.
fn view_of(roots: &Roots, file: &PackedFile) -> Option<(RepoPath, View)> {
    let view = match file.mode {
        Mode::Codemap => return None,
        Mode::Full => View::Full,
        Mode::Slices => match roots.read(&file.path, Access::Named).ok()? {
            now if now.version == file.version => {
                with_slices(None, &now.text, file.ranges.iter().copied().map(Slice::from))
            }
            // The file has changed since it was ranked, so the line numbers mean nothing.
            _ => View::Full,
        },
    };
    Some((file.path.clone(), view))
}
