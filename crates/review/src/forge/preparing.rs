//! Puts a session's own change on a clean branch, checks it there, and drafts its pull request.
//! Nothing is published, and no hook runs: those would run code that the user has not yet seen.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use cairn_context::is_note;
use cairn_host::{
    checks::CheckResults,
    commit_message::{Drafted, draft_message, task_of},
    operations::sessions::diff::edits_of_session,
    sessions::access::find_session,
    snapshots::is_within,
    worktrees::{
        PullRequestBranch, Worktree,
        create::slug,
        find_worktree, open_checkout,
        scratch::{Files, checked_scratch},
    },
};
use cairn_operation::{Authority, CallContext, Error, Operation, Result, notes::some_of};
use cairn_repo::{
    Checkout, DiffLineKind, FileEdit, PlannedCommit, Remote, RepoPath, is_secret_file, parse_diff,
    redact,
};
use cairn_sessions::{Session, Status};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{
    gh::{self, Gh},
    pull_request::split_url,
};

#[derive(Serialize, Deserialize)]
pub struct PreparePullRequest {
    /// A session, or the worktree that `work --pr` has made.
    pub source: String,
    /// The branch to merge into. The default is the remote's own default.
    pub base: Option<String>,
    pub branch: Option<String>,
    /// The files and folders to take, if not all.
    pub only: Option<Vec<String>>,
}

/// What the user is asked to publish.
#[derive(Serialize, Deserialize)]
pub struct Proposal {
    #[serde(flatten)]
    pub destination: Destination,
    pub title: String,
    /// The body of the commit's message.
    pub summary: String,
    pub description: String,
    pub diff: String,
    pub checks: CheckResults,
    /// What only someone who has seen the diff may approve.
    pub doubts: Vec<String>,
    pub warnings: Vec<String>,
    pub(super) home: PathBuf,
    pub(super) scratch: String,
    pub(super) planned: String,
    /// Kept under a ref after the push, so that the next push has only what is new.
    pub(super) record: Option<(String, String)>,
    /// The worktree whose todos the push completes.
    pub(super) completes: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Destination {
    pub remote: String,
    pub branch: String,
    /// The pull request that the branch has already.
    pub url: Option<String>,
    pub base: String,
    /// For a branch in a fork: the fork's owner, and the URL of the project that it is a fork of.
    pub(super) fork: Option<(String, String)>,
}

#[derive(Deserialize)]
struct Listed {
    url: String,
}

/// The work to publish.
struct Source {
    session: Option<Session>,
    worktree: Option<Worktree>,
    edits: Vec<FileEdit>,
    /// The files whose changes may be the user's.
    uncertain: Vec<String>,
}

impl Operation for PreparePullRequest {
    const NAME: &'static str = "pr prepare";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Proposal;

    fn run(self, cx: &CallContext) -> Result<Proposal> {
        let Source { session, worktree, mut edits, mut uncertain } =
            Source::named(cx, &self.source)?;
        let home = worktree.as_ref().map(|it| &it.home).or(session.as_ref().map(|it| &it.home));
        let checkout = &open_checkout(home.map_or(Path::new(""), |it| it))?;
        let is_named = |path: &str| self.only.iter().flatten().any(|it| is_within(path, it));
        if let Some(unknown) = self
            .only
            .iter()
            .flatten()
            .find(|typed| !edits.iter().any(|it| is_within(it.0.as_str(), typed)))
        {
            return Err(Error::bad_call(format!(
                "{unknown} is not among the files that it has changed"
            )));
        }
        let is_left =
            |it: &mut FileEdit| !is_named(it.0.as_str()) && (self.only.is_some() || is_note(&it.0));
        let mut left: Vec<RepoPath> = edits.extract_if(.., is_left).map(|it| it.0).collect();

        let own = worktree.as_ref().and_then(|it| it.pull_request.as_ref());
        let (destination, planned, record) = match (own, &session) {
            (Some(request), _) => onto_pull_request(cx, checkout, request, edits)?,
            (None, Some(session)) => self.onto_base(cx, checkout, session, edits)?,
            (None, None) => return Err(Error::bad_call("name a session")),
        };
        if planned.files.is_empty() {
            let place =
                if destination.url.is_some() { &destination.branch } else { &destination.base };
            return Err(Error::Refused(format!(
                "there is no change that {place} does not have already"
            )));
        }
        left.extend(planned.ignored.iter().cloned());
        uncertain
            .retain(|path| !is_named(path) && planned.files.iter().any(|it| it.as_str() == path));
        let diff = checkout.patch(&planned.parent, &planned.id)?;

        let todos = worktree.as_ref().map_or(&[][..], |it| &it.completes);
        let task = task_of(cx, session.as_ref(), todos)?;
        let Drafted { message, warning } =
            draft_message(cx, checkout, &planned, session.as_ref(), &task)?;
        let (title, summary) = message.split_once('\n').unwrap_or((&message, ""));
        let name = format!("pr-{}", session.as_ref().map_or(&*self.source, |it| &it.id));
        let (scratch, checks) =
            checked_scratch(cx, checkout.folder(), &name, Files::Commit(&planned.id))?;
        Ok(Proposal {
            destination,
            title: title.trim().to_owned(),
            summary: summary.trim().to_owned(),
            description: description(&task, summary.trim(), &planned.files, &checks),
            doubts: doubts(&diff, &planned.files, &uncertain, &checks),
            warnings: warning
                .into_iter()
                .chain((!left.is_empty()).then(|| format!("left out: {}", some_of(&left))))
                .collect(),
            diff,
            checks,
            home: checkout.folder().to_owned(),
            scratch: scratch.name,
            planned: planned.id,
            record,
            completes: worktree
                .filter(|it| it.pull_request.is_some() && self.only.is_none())
                .map(|it| it.name),
        })
    }
}

type Planned = (Destination, PlannedCommit, Option<(String, String)>);

impl PreparePullRequest {
    /// If the session's branch has been pushed before, only what is new since goes on top of it.
    fn onto_base(
        &self,
        cx: &CallContext,
        checkout: &Checkout,
        session: &Session,
        edits: Vec<FileEdit>,
    ) -> Result<Planned> {
        gh::command(cx)?;
        let remotes = checkout.remotes(&cx.connection.engine.environment.variables)?;
        let upstream = remotes
            .first()
            .ok_or(Error::Refused("this repository has no remote to push to".into()))?;
        let own = remotes.iter().find(|it| it.name == "origin").unwrap_or(upstream);
        let base =
            self.base.clone().map_or_else(|| upstream.default_branch(), |it| Ok(Some(it)))?;
        let base = base.ok_or(Error::Refused(format!(
            "{} has no default branch; name one with --base",
            upstream.name
        )))?;
        let branch = self.branch.clone().unwrap_or(format!(
            "cairn/{}-{}",
            slug(&session.name),
            cairn_repo::truncate(&session.id, 4)
        ));
        if branch == base {
            return Err(Error::bad_call(format!(
                "{base} is the base, so the change needs another branch"
            )));
        }
        checkout.check_branch_name(&branch)?;
        let owner =
            split_url(&own.url).filter(|_| own.url != upstream.url).map(|it| it.1.to_owned());
        let mut destination = Destination {
            remote: own.name.clone(),
            branch,
            url: None,
            base,
            fork: owner.map(|it| (it, upstream.url.clone())),
        };
        let record = format!("pr/{}/{}", session.id, destination.branch);
        if !own.has_branch(&destination.branch)? {
            let whole =
                plan(checkout, &tip_of(upstream, &destination.base)?, edits, &destination.base)?;
            let id = whole.id.clone();
            return Ok((destination, whole, Some((record, id))));
        }
        let Ok(pushed) = checkout.resolve(&format!("refs/cairn/{record}")) else {
            return Err(Error::Refused(format!(
                "{} has a branch {} already; name another with --branch",
                own.name, destination.branch
            )));
        };
        let mut list =
            vec!["pr", "list", "--head", &destination.branch, "--state", "open", "--json", "url"];
        list.extend(destination.fork.iter().flat_map(|it| ["--repo", &it.1]));
        let open: Vec<Listed> = serde_json::from_str(&Gh { cx, checkout }.text(&list, "")?)?;
        destination.url = open.into_iter().next().map(|it| it.url);
        let whole =
            plan(checkout, &checkout.resolve(&format!("{pushed}^"))?, edits, &destination.base)?;
        let new = checkout.edits_between(&pushed, &whole.id)?;
        let planned = plan(checkout, &tip_of(own, &destination.branch)?, new, &destination.branch)?;
        Ok((
            destination,
            PlannedCommit { ignored: whole.ignored, ..planned },
            Some((record, whole.id)),
        ))
    }
}

fn onto_pull_request(
    cx: &CallContext,
    checkout: &Checkout,
    request: &PullRequestBranch,
    edits: Vec<FileEdit>,
) -> Result<Planned> {
    let PullRequestBranch { url, remote, branch, .. } = request.clone();
    let tip =
        tip_of(&checkout.remote(&remote, &cx.connection.engine.environment.variables), &branch)?;
    let planned = plan(checkout, &tip, edits, &branch)?;
    Ok((
        Destination { remote, branch, url: Some(url), base: String::new(), fork: None },
        planned,
        None,
    ))
}

fn tip_of(remote: &Remote, branch: &str) -> Result<String> {
    Ok(remote.fetch(&format!("refs/heads/{branch}"), "branch")?)
}

fn plan(
    checkout: &Checkout,
    parent: &str,
    edits: Vec<FileEdit>,
    branch: &str,
) -> Result<PlannedCommit> {
    let planned = checkout.plan_commit(parent, edits)?;
    if planned.conflicts.is_empty() {
        return Ok(planned);
    }
    Err(Error::Refused(format!(
        "the change to {} does not apply to the remote's {branch}: it builds on work that is not pushed there, or those lines have changed since. --base names another branch, and --only takes some of the files",
        some_of(&planned.conflicts)
    )))
}

impl Source {
    fn named(cx: &CallContext, name: &str) -> Result<Self> {
        let of_pull_request =
            find_worktree(cx, Some(name)).ok().filter(|it| it.pull_request.is_some());
        let session = if of_pull_request.is_some() { None } else { Some(find_session(cx, name)?) };
        let own =
            session.as_ref().and_then(|it| find_worktree(cx, Some(it.worktree.as_ref()?)).ok());
        let worktree = of_pull_request.or(own);
        let (edits, uncertain) = match (&worktree, &session) {
            (_, Some(Session { status: Status::Running, id, .. })) => {
                return Err(cairn_sessions::Error::Busy(id.clone()).into());
            }
            (Some(worktree), _) if worktree.pull_request.is_some() => {
                (worktree.edits()?, Vec::new())
            }
            (_, Some(session)) => edits_of_session(cx, session)?,
            (_, None) => Default::default(),
        };
        Ok(Self { session, worktree, edits, uncertain })
    }
}

fn description(task: &str, summary: &str, files: &[RepoPath], checks: &CheckResults) -> String {
    // In a task, `@` names a file. On GitHub it would notify someone.
    static MENTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|[\s(])(@[\w./-]*\w)").expect("the pattern is valid"));
    let task: String =
        MENTION.replace_all(task, "$1`$2`").lines().map(|it| format!("> {it}\n")).collect();
    let code = |text: &str| format!("`{}`", text.replace(['`', '\n'], " "));
    let files: Vec<String> = files.iter().map(|it| code(it.as_str())).collect();
    let changed = format!("{summary}\n\nFiles: {}", some_of(&files));
    let result = |it: &cairn_host::checks::CheckResult| {
        format!(
            "- {} ({}) {}\n",
            it.name,
            code(&it.command),
            if it.failure.is_some() { "**failed**" } else { "passed" }
        )
    };
    let checks = match &checks.checks[..] {
        [] => "None were run.\n".to_owned(),
        all => all.iter().map(result).collect(),
    };
    format!("## Task\n\n{task}\n## What changed\n\n{}\n\n## Checks\n\n{checks}", changed.trim())
}

fn doubts(
    diff: &str,
    files: &[RepoPath],
    uncertain: &[String],
    checks: &CheckResults,
) -> Vec<String> {
    let mut secret: Vec<String> = files
        .iter()
        .filter(|it| is_secret_file(Path::new(it.as_str())))
        .map(ToString::to_string)
        .collect();
    for file in parse_diff(diff) {
        let added: Vec<&str> = file
            .lines
            .iter()
            .filter(|it| it.kind == DiffLineKind::Added)
            .map(|it| it.text)
            .collect();
        let added = added.join("\n");
        if redact(&added).0 != added && !secret.contains(&file.path) {
            secret.push(file.path);
        }
    }
    let doubts = [
        checks.has_failure().then(|| "a check fails on the branch".to_owned()),
        (!secret.is_empty()).then(|| format!("there seems to be a secret in {}", some_of(&secret))),
        (!uncertain.is_empty()).then(|| {
            format!(
                "{} changed while one of the session's commands ran, so that change may be yours",
                some_of(uncertain)
            )
        }),
    ];
    doubts.into_iter().flatten().collect()
}
