//! A run's steps, by their titles.

use std::time::Instant;

use cairn_sessions::{StepNews, StepState, step_in_words, without_step_ids};
use cairn_terminal::{Screen, Tone};

use crate::report::counted;

/// A step without a title that takes less is bookkeeping.
const NOTABLE_MILLISECONDS: u64 = 1000;

#[derive(Default)]
pub(super) struct Steps {
    /// In the order in which they started.
    running: Vec<Running>,
    /// A failure is passed up through the steps around it, and is shown once.
    last_error: String,
}

struct Running {
    news: StepNews,
    since: Instant,
    has_steps: bool,
}

impl Steps {
    pub(super) fn add(&mut self, screen: Screen, news: &StepNews) -> Vec<String> {
        let mut news = self.with_title(news);
        let at = self.running.iter().position(|it| it.news.step == news.step);
        // A remote item starts again to say where it is, and what it has spent so far.
        let is_remote = news.worker.is_some() || news.is_queued;
        if let Some(at) = at.filter(|_| news.state == StepState::Started && is_remote) {
            self.running[at].news = news;
            return Vec::new();
        }
        let started = at.map(|at| self.running.remove(at));
        news.worker = news.worker.or(started.as_ref().and_then(|it| it.news.worker.clone()));
        let news = &news;
        let is_group = started.is_some_and(|it| it.has_steps);
        let name = step_in_words(&news.step, news.title.as_deref());
        let error = without_step_ids(news.error.as_deref().unwrap_or_default());
        let is_repeat =
            self.running.iter().any(|it| is_inside(&news.step, &it.news.step) && it.name() == name);
        let is_notable = !is_repeat
            && (news.title.is_some()
                || !is_group && (news.tokens > 0 || news.milliseconds >= NOTABLE_MILLISECONDS));
        match news.state {
            StepState::Started => {
                for outer in
                    self.running.iter_mut().filter(|it| is_inside(&news.step, &it.news.step))
                {
                    outer.has_steps = true;
                }
                self.running.push(Running {
                    news: news.clone(),
                    since: Instant::now(),
                    has_steps: false,
                });
                Vec::new()
            }
            StepState::Done if is_notable && news.proves_nothing => {
                vec![line(screen, ("!", Tone::Warning), &name, "no check has passed")]
            }
            StepState::Done if is_notable => {
                vec![line(screen, ("✓", Tone::Good), &name, &spent(news))]
            }
            StepState::Failed
                if !is_group
                    || !error.ends_with(&self.last_error)
                    || self.last_error.is_empty() =>
            {
                self.last_error = error.to_owned();
                let first_line = error.lines().next().unwrap_or_default();
                [
                    vec![line(screen, ("✗", Tone::Bad), &name, &spent(news))],
                    screen.paragraph("    ", Tone::Bad, first_line),
                ]
                .concat()
            }
            _ => Vec::new(),
        }
    }

    /// The steps with titles, each under the one around it, and any other that keeps the run waiting.
    pub(super) fn live(&self, screen: Screen) -> Vec<String> {
        let titled = || self.running.iter().filter(|it| it.news.title.is_some());
        let depth_of = |step: &Running| {
            titled().filter(|it| is_inside(&step.news.step, &it.news.step)).count()
        };
        let is_slow = |it: &Running| {
            !it.has_steps && it.since.elapsed().as_millis() >= NOTABLE_MILLISECONDS.into()
        };
        let mut shown: Vec<&Running> =
            self.running.iter().filter(|it| it.news.title.is_some() || is_slow(it)).collect();
        // There may be hundreds, which would push those at work off the screen.
        let queued = shown.extract_if(.., |it| it.news.is_queued).count();
        // A step's key starts with that of the step around it.
        shown.sort_by_key(|it| &it.news.step);
        shown.dedup_by_key(|it| it.name());
        let row = |it: &&Running| {
            "  ".repeat(depth_of(it))
                + &line(
                    screen,
                    ("○", Tone::Accent),
                    &it.name(),
                    &with_details(format!("{}s", it.since.elapsed().as_secs()), &it.news),
                )
        };
        let waiting = format!("Waiting for a worker: {}", counted(queued, "item"));
        shown
            .iter()
            .map(row)
            .chain((queued > 0).then(|| screen.paint(Tone::Faint, &waiting)))
            .collect()
    }

    /// An item of a loop is named after the loop.
    fn with_title(&self, news: &StepNews) -> StepNews {
        let list = news.step.strip_suffix(']').and_then(|it| it.rsplit_once('[')).map(|it| it.0);
        let list = self.running.iter().find(|it| Some(&*it.news.step) == list);
        StepNews {
            title: news.title.clone().or(list.and_then(|it| it.news.title.clone())),
            ..news.clone()
        }
    }

    pub(super) fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub(super) fn clear(&mut self) {
        *self = Self::default();
    }
}

impl Running {
    fn name(&self) -> String {
        step_in_words(&self.news.step, self.news.title.as_deref())
    }
}

fn is_inside(step: &str, outer: &str) -> bool {
    step.strip_prefix(outer).is_some_and(|rest| rest.starts_with(['.', '[', ':', '#', '~']))
}

fn spent(news: &StepNews) -> String {
    with_details(format!("{:.1}s", news.milliseconds as f64 / 1000.0), news)
}

fn with_details(time: String, news: &StepNews) -> String {
    let tokens = (news.tokens > 0).then(|| counted(news.tokens, "token"));
    let worker = news.worker.as_ref().map(|it| format!("on {it}"));
    [Some(time), tokens, worker].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn line(screen: Screen, (mark, tone): (&str, Tone), name: &str, note: &str) -> String {
    format!(
        "{} {}  {}",
        screen.paint(tone, mark),
        screen.paint(Tone::Strong, name),
        screen.paint(Tone::Faint, note)
    )
}
