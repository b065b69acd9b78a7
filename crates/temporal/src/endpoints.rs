//! The Temporal server and the git remote that a project's config names.

use std::collections::BTreeMap;

use cairn_operation::{
    CallContext, Error, Result,
    config::{Config, load_config, temporal::Temporal},
    home::project_top,
};
use cairn_repo::{Checkout, Remote, RemoteAddress, Roots};
use temporalio_client::{ClientTlsOptions, ConnectionOptions, TlsOptions, Url};

pub(crate) struct Endpoints {
    pub(crate) settings: Temporal,
    pub(crate) queue: String,
    /// The git remote in words, without any password.
    pub(crate) remote_in_words: String,
    pub(crate) connection: ConnectionOptions,
    /// A remote's name, or a URL.
    remote: String,
    /// The user's checkout, from which a remote's relative path is meant.
    home: Checkout,
    variables: BTreeMap<String, String>,
}

impl Endpoints {
    /// Git is stopped when `cx` is cancelled.
    pub(crate) fn of(cx: &CallContext) -> Result<Self> {
        let config = load_config(cx, cx.roots()?)?;
        let settings = config.file.temporal.clone().ok_or_else(|| {
            let untrusted = config.warnings().map(|it| format!("; {}", it.message));
            Error::Refused(format!(
                "the config has no [temporal] table, which gives the server's `address`{}",
                untrusted.unwrap_or_default()
            ))
        })?;
        let top = project_top(cx, cx.roots()?)?;
        let home = Roots::open(&[&top])?.with_cancellation(cx.cancellation).checkout()?;
        let variables = config.environment.variables.clone();
        let name = &settings.git_remote;
        let listed = home
            .remotes(&variables)?
            .into_iter()
            .find_map(|it| (it.name == *name).then_some(it.url));
        if listed.is_none() && !name.contains(['/', '\\', ':']) {
            return Err(Error::Refused(format!(
                "this repository has no git remote `{name}`; add it, or set `git_remote` under [temporal]"
            )));
        }
        // What is on the remote must be judged at the one place that a push goes to.
        let pushed = listed.as_ref().map(|_| home.remote(name, &variables).other_push_url());
        let pushed = pushed.transpose()?.flatten();
        let remote = pushed.clone().unwrap_or(name.clone());
        let url = pushed.as_ref().or(listed.as_ref()).unwrap_or(name);
        let url = RemoteAddress::parse(url, None)
            .ok()
            .filter(|_| RemoteAddress::is_url(url))
            .map_or(url.clone(), |it| it.public_url());
        Ok(Self {
            queue: settings.task_queue.clone().unwrap_or(format!("cairn-{}", repository_in(&url))),
            remote_in_words: if listed.is_some() { format!("{name} ({url})") } else { url },
            connection: connection_options(&config, &settings).map_err(Error::Refused)?,
            settings,
            remote,
            home,
            variables,
        })
    }

    pub(crate) fn home(&self) -> &Checkout {
        &self.home
    }

    pub(crate) fn remote(&self) -> Remote<'_> {
        self.home.remote(&self.remote, &self.variables)
    }
}

/// The repository's name, which is the same over SSH and HTTPS.
fn repository_in(url: &str) -> String {
    let path = url.trim_end_matches(['/', '\\']).trim_end_matches(".git");
    let name = path.trim_end_matches(['/', '\\']).rsplit(['/', '\\', ':']).next();
    name.unwrap_or_default().to_lowercase()
}

fn connection_options(
    config: &Config,
    settings: &Temporal,
) -> std::result::Result<ConnectionOptions, String> {
    let address = settings.address.trim();
    let (scheme, host_and_port) = address.split_once("://").unwrap_or(("", address));
    let uses_tls = settings.uses_tls() || scheme == "https";
    let url = Url::parse(&format!("{}://{host_and_port}", if uses_tls { "https" } else { "http" }));
    let has_port = host_and_port
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.trim_end_matches('/').parse::<u16>().is_ok());
    let url = url.ok().filter(|it| has_port && it.username().is_empty());
    let url = url.ok_or("temporal.address must be HOST:PORT, as in 127.0.0.1:7233")?;
    let read = |setting, path: &Option<String>| {
        path.as_ref()
            .map(|it| config.temporal_file(setting, it).map(String::into_bytes))
            .transpose()
    };
    let certificate = read("tls_cert_file", &settings.tls_cert_file)?;
    let own = match (certificate, read("tls_key_file", &settings.tls_key_file)?) {
        (Some(certificate), Some(key)) => Some(
            ClientTlsOptions::builder().client_cert(certificate).client_private_key(key).build(),
        ),
        (None, None) => None,
        _ => return Err("give both temporal.tls_cert_file and tls_key_file, or neither".into()),
    };
    let tls = TlsOptions::builder()
        .maybe_server_root_ca_cert(read("tls_ca_file", &settings.tls_ca_file)?)
        .maybe_domain(settings.tls_server_name.clone())
        .maybe_client_tls_options(own)
        .build();
    Ok(ConnectionOptions::new(url)
        .maybe_tls_options(uses_tls.then_some(tls))
        .maybe_api_key(config.temporal_key()?.map(|it| it.expose().to_owned()))
        .build())
}
