//! What `cairn doctor` says of the server, the git remote and the workers.

use cairn_operation::{CallContext, Result, ids::random_id, notes::counted};

use crate::{
    budget::Caps,
    endpoints::Endpoints,
    protocol::{RELEASE, budget_id, name_and_release},
    server::{Answer, Server, runtime},
};

/// What was found, or else the problem and how to fix it.
pub type Finding = std::result::Result<String, String>;

/// Returns each subject with its finding. Nothing is pushed.
pub fn check_remote_work(cx: &CallContext) -> Result<Vec<(&'static str, Finding)>> {
    let endpoints = match Endpoints::of(cx) {
        Ok(endpoints) => endpoints,
        Err(error) => return Ok(vec![("temporal", Err(error.to_string()))]),
    };
    let remote = &endpoints.remote_in_words;
    let git = match endpoints.remote().try_push() {
        Ok(()) => Ok(format!("{remote} lets you connect for a push")),
        Err(error) => Err(format!("cannot push to {remote}: {error}")),
    };
    let run = format!("doctor-{}", random_id(4)?);
    let workers = runtime()?.block_on(live_workers(&endpoints, &run));
    let Endpoints { settings, queue, .. } = &endpoints;
    let server = format!("{}, namespace {}", settings.address, settings.namespace);
    Ok(match workers {
        Err(why) => vec![("temporal", Err(why)), ("git remote", git)],
        Ok(workers) => {
            let workers =
                problem_with(&workers, queue).map_or_else(|| Ok(list(&workers, queue)), Err);
            vec![("temporal", Ok(server)), ("git remote", git), ("workers", workers)]
        }
    })
}

/// Starts an empty budget named `run` for a moment, to have something to ask the workers.
async fn live_workers(endpoints: &Endpoints, run: &str) -> Answer<Vec<String>> {
    let server = Server::connect(endpoints, "doctor").await?;
    let listed = server.workers().await?;
    if listed.is_empty() {
        return Ok(listed);
    }
    server.set_caps(run, Caps::default()).await?;
    let has_worker = server.has_worker(run).await;
    server.end_all([budget_id(run)]).await?;
    Ok(if has_worker { listed } else { Vec::new() })
}

/// Why none of the workers with these identities can take an item, if that is so.
pub(crate) fn problem_with(workers: &[String], queue: &str) -> Option<String> {
    let Some((name, release)) = workers.first().map(|it| name_and_release(it)) else {
        return Some(no_worker(queue));
    };
    workers.iter().all(|it| name_and_release(it).1 != RELEASE).then(|| {
        format!(
            "no worker has this version, {RELEASE}; {name} has {release}, so upgrade one of the two"
        )
    })
}

pub(crate) fn no_worker(queue: &str) -> String {
    format!(
        "no worker is polling the queue {queue}; run `cairn worker` in a clone of this repository"
    )
}

fn list(workers: &[String], queue: &str) -> String {
    let describe = |identity: &String| match name_and_release(identity) {
        (name, RELEASE) => name.to_owned(),
        (name, other) => format!("{name} (which has {other}, and takes none of your items)"),
    };
    let mut names: Vec<String> = workers.iter().map(describe).collect();
    names.sort();
    format!("{} lately on the queue {queue}: {}", counted(names.len(), "worker"), names.join(", "))
}
