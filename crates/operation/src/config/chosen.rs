//! A model that the user has chosen: how much it takes, what it costs, and the agent that it is.

use std::time::Duration;

use cairn_agents::{AcpAgent, Agent, BuiltIn, Launch};
use cairn_models::{Api, Effort, Price, Remote, known_price, known_window, predefined};
use cairn_sessions::Role;

use super::{Config, MAX_ROSTER, outside::AGENT_PREFIX};
use crate::{
    Error, Result,
    replay::{Recorded, Recorder},
};

/// The window of a model of which nothing is known.
const FALLBACK_WINDOW: usize = 32_768;
/// An outside agent tells its window only once it runs. Each predefined one has at least this.
const OUTSIDE_WINDOW: usize = 128_000;
const MAX_REPLY_RESERVE: usize = 32_000;
/// Some vocabularies take a third more tokens for code than the one that Cairn counts with.
const OWN_TOKENS_PERCENT: usize = 135;
/// How long a session or a run retries a passing failure before it pauses.
const RETRY_SECONDS: u64 = 600;

pub struct Chosen {
    /// As `provider/model` or `agent:NAME`.
    pub name: String,
    pub window: usize,
    pub window_source: WindowSource,
    pub price: Option<Price>,
    backend: Backend,
    recorder: Option<Recorder>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WindowSource {
    Config,
    Catalogue,
    Server,
    Guess,
}

enum Backend {
    Remote(Box<Remote>),
    Outside(Box<Launch>),
}

/// The models that are asked together, the primary first. An unusable one has the reason instead.
pub struct Roster(pub Vec<(String, std::result::Result<Chosen, String>)>);

impl Config<'_> {
    /// Chooses a model in order to send it a prompt. Unlike [`Self::choose`], this asks the server
    /// for the window if the config does not give it. The error says how to fix the config.
    pub fn connect(&self, name: &str) -> std::result::Result<Chosen, String> {
        let mut model = self.choose(name)?;
        if let Some(remote) = model.remote()
            && model.window_source == WindowSource::Guess
            && let Some(window) =
                remote.provider.window_of(&remote.name, &|| self.cancellation.check().is_err())
        {
            (model.window, model.window_source) = (window, WindowSource::Server);
        }
        Ok(model)
    }

    /// Contacts no server. The error says how to fix the config.
    pub fn choose(&self, name: &str) -> std::result::Result<Chosen, String> {
        let recorder = self.engine.recorder.as_ref().map(|it| it.of(name));
        if let Some(agent) = name.trim().strip_prefix(AGENT_PREFIX) {
            let launch = self.launch(agent.trim())?;
            let entry = self.file.agents.get(&launch.name[AGENT_PREFIX.len()..]);
            let window = entry.and_then(|it| it.context_window);
            return Ok(Chosen {
                name: name.to_owned(),
                window: window.unwrap_or(OUTSIDE_WINDOW),
                window_source: window.map_or(WindowSource::Guess, |_| WindowSource::Config),
                backend: Backend::Outside(launch.into()),
                price: None,
                recorder,
            });
        }
        let parts = name.trim().split_once('/').filter(|(_, model)| !model.is_empty());
        let (typed, model) = parts
            .ok_or("a model is named as provider/model or agent:NAME; `cairn setup` lists them")?;
        let names = self.provider_names();
        let provider_name =
            names.iter().find(|it| it.eq_ignore_ascii_case(typed)).unwrap_or(&typed);
        let provider = self.provider(provider_name)?;
        let entry = self.entry(provider_name);
        let own = entry.models.get(model).copied().unwrap_or_default();
        let least = predefined().get(*provider_name).and_then(|it| it.context_window);
        // A local server gives a model the room that it was started with, whatever its name.
        let known = known_window(model).filter(|_| !provider.is_local() && least.is_none());
        let (window, window_source) = match (own.context_window, known, entry.context_window) {
            (Some(window), ..) | (None, None, Some(window)) => (window, WindowSource::Config),
            (None, Some(window), _) => (window, WindowSource::Catalogue),
            (None, None, None) => {
                (least.or(known_window(model)).unwrap_or(FALLBACK_WINDOW), WindowSource::Guess)
            }
        };
        let patience = Duration::from_secs(entry.retry_seconds.unwrap_or(RETRY_SECONDS));
        Ok(Chosen {
            name: name.to_owned(),
            window,
            window_source,
            price: own.price.or(known_price(model)),
            recorder,
            backend: Backend::Remote(Box::new(Remote {
                provider,
                name: model.to_owned(),
                effort: self.environment.effort.or(own.effort),
                max_output_tokens: own.max_output_tokens,
                patience: self.is_in_session.then_some(patience),
                images: self.engine.images(),
            })),
        })
    }

    /// The model that searches the web for a session of `own`. The error says how to fix the config.
    pub fn search_model(&self, own: &str) -> std::result::Result<Chosen, String> {
        let name = self.file.web_search.model.as_deref().unwrap_or(own);
        let model =
            self.choose(name).map_err(|problem| format!("{name} cannot search: {problem}"))?;
        if !model.remote().is_some_and(Remote::can_search) {
            return Err(format!(
                "the provider of {name} has no web search; name a model of Anthropic, OpenAI, Google or OpenRouter as `web_search.model` in the config"
            ));
        }
        Ok(model.without_patience())
    }

    /// Fails unless at least one of the models can be used.
    pub fn roster(&self, names: &[String]) -> Result<Roster> {
        self.check_roster(names)?;
        let roster = Roster(names.iter().map(|name| (name.clone(), self.connect(name))).collect());
        for remote in roster.usable().filter_map(Chosen::remote) {
            remote.provider.warm_up();
        }
        match roster.0.first() {
            Some((model, Err(problem))) if roster.usable().next().is_none() => {
                Err(Error::UnusableModel { model: model.clone(), problem: problem.clone() })
            }
            _ => Ok(roster),
        }
    }

    /// Checks the list of names, and not the models.
    pub fn check_roster(&self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Err(self.no_model());
        } else if names.len() > MAX_ROSTER {
            return Err(Error::bad_call(format!(
                "a roster has at most {MAX_ROSTER} models, and this one has {}",
                names.len()
            )));
        }
        for (at, name) in names.iter().enumerate() {
            if names[..at].iter().any(|earlier| earlier.eq_ignore_ascii_case(name)) {
                return Err(Error::bad_call(format!("{name} is in the roster twice")));
            }
        }
        Ok(())
    }

    /// A cap on cost would not hold for a model whose price is unknown.
    pub fn check_prices(&self) -> Result<()> {
        let roles = Role::ALL.into_iter().filter_map(|it| self.model_for(it));
        let discovery = self.discovery_name().map(str::to_owned);
        for name in roles.chain(self.oracle_names()).chain(discovery) {
            if self.choose(&name).is_ok_and(|model| model.price.is_none()) {
                return Err(Error::Refused(format!(
                    "--max-cost cannot hold, since {name} has no price that Cairn knows; give it one in the config, or use --max-tokens"
                )));
            }
        }
        Ok(())
    }
}

impl Chosen {
    pub fn agent(&self) -> Box<dyn Agent> {
        let built_in = |model| Box::new(BuiltIn::new(model, self.input_window()));
        let fitted = |remote: &Remote| Remote {
            max_output_tokens: self.max_output_tokens(),
            ..remote.clone()
        };
        let outside = |launch: &Launch| AcpAgent::new(launch.clone());
        match (&self.backend, self.recorder.clone()) {
            (Backend::Remote(remote), None) => built_in(Box::new(fitted(remote))),
            (Backend::Remote(remote), Some(it)) => built_in(Box::new(Recorded(fitted(remote), it))),
            (Backend::Outside(launch), None) => Box::new(outside(launch)),
            (Backend::Outside(launch), Some(it)) => Box::new(Recorded(outside(launch), it)),
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        if let Backend::Remote(remote) = &self.backend { Some(remote) } else { None }
    }

    pub fn launch(&self) -> Option<&Launch> {
        if let Backend::Outside(launch) = &self.backend { Some(launch) } else { None }
    }

    pub fn is_outside(&self) -> bool {
        self.launch().is_some()
    }

    /// For work that has something to fall back on, and so need not wait long for a provider.
    pub fn without_patience(mut self) -> Self {
        if let Backend::Remote(remote) = &mut self.backend {
            remote.patience = None;
        }
        self
    }

    pub fn with_effort(mut self, effort: Option<Effort>) -> Self {
        let own = match &mut self.backend {
            Backend::Remote(remote) => &mut remote.effort,
            Backend::Outside(launch) => &mut launch.effort,
        };
        *own = effort.or(*own);
        self
    }

    /// The most tokens that a prompt may have, as Cairn counts them.
    pub fn room(&self) -> usize {
        self.input_window() * 100 / OWN_TOKENS_PERCENT
    }

    pub fn input_window(&self) -> usize {
        self.window - reply_reserve(self.window).max(self.max_output_tokens().unwrap_or(0))
    }

    fn max_output_tokens(&self) -> Option<usize> {
        let remote = self.remote()?;
        // Anthropic's API needs a limit, and its usual one would not fit beside a full prompt.
        let is_needed = remote.provider.api == Api::Anthropic && self.window <= 200_000;
        let own = remote.max_output_tokens.map(|most| most.min(self.window / 2));
        own.or(is_needed.then(|| reply_reserve(self.window)))
    }
}

impl WindowSource {
    /// Says how to get a window of at least `needed` tokens.
    pub fn remedy(self, needed: usize) -> String {
        match self {
            Self::Server => format!(
                "load the model with a context of {needed} or more (OLLAMA_CONTEXT_LENGTH for Ollama, Context Length in LM Studio, -c for llama.cpp)"
            ),
            Self::Guess => format!(
                "the server did not say its window, so start it with {needed} or more, or set context_window in the config"
            ),
            Self::Config | Self::Catalogue => format!(
                "if the model takes {needed} or more, raise its context_window in the config"
            ),
        }
    }
}

impl Roster {
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn smallest(&self) -> Option<&Chosen> {
        self.usable().min_by_key(|model| model.window)
    }

    fn usable(&self) -> impl Iterator<Item = &Chosen> {
        self.0.iter().filter_map(|(_, model)| model.as_ref().ok())
    }
}

fn reply_reserve(window: usize) -> usize {
    (window / 4).min(MAX_REPLY_RESERVE)
}
