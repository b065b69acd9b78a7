//! Just enough of a browser to test the server. What needs a real one is in `scripts/checks/ui`.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

pub(crate) struct Browser {
    pub(crate) origin: String,
    pub(crate) cookie: String,
    pub(crate) key: String,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    headers: HeaderMap,
    pub(crate) body: String,
}

impl Browser {
    pub(crate) fn sign_in(url: &str) -> Self {
        let reply = send("GET", url, &[], "");
        Self {
            origin: url.split("/?").next().expect("an origin").into(),
            cookie: reply.header("set-cookie").split(';').next().expect("a cookie").into(),
            key: reply.header("location").rsplit_once("k=").expect("a key").1.into(),
        }
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        let joint = if path.contains('?') { '&' } else { '?' };
        let url = format!("{}{path}{joint}k={}", self.origin, self.key);
        send("GET", &url, &[("cookie", &self.cookie)], "")
    }

    /// The lines of the event stream, as they come.
    pub(crate) fn live(&self, query: &str) -> impl Iterator<Item = String> + use<> {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let request = agent.get(format!("{}/live?{query}&k={}", self.origin, self.key));
        let response = request.header("cookie", &self.cookie).call().expect("a stream");
        BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok)
    }

    #[track_caller]
    pub(crate) fn page(&self, path: &str) -> String {
        let Reply { status, body, .. } = self.get(path);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub(crate) fn post(&self, headers: &[(&str, &str)], body: &str) -> Reply {
        send("POST", &format!("{}/do?k={}", self.origin, self.key), headers, body)
    }

    /// Posts an action, and returns the last line of the response.
    pub(crate) fn perform(&self, action: &str) -> Value {
        let body = self.post(&[("cookie", &self.cookie), ("origin", &self.origin)], action).body;
        serde_json::from_str(body.lines().last().unwrap_or_default()).expect(&body)
    }

    pub(crate) fn try_run(&self, operation: &str, arguments: Value) -> Result<Value, String> {
        let action = json!({ "operation": operation, "arguments": arguments });
        let mut line = self.perform(&action.to_string());
        match line["error"].as_str() {
            Some(error) => Err(error.to_owned()),
            None => Ok(line["reply"].take()),
        }
    }

    #[track_caller]
    pub(crate) fn run(&self, operation: &str, arguments: Value) -> Value {
        self.try_run(operation, arguments).expect("the action succeeds")
    }
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> String {
        self.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned()
    }
}

pub(crate) fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let mut request = Request::builder().method(method).uri(url);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
    let agent = config.proxy(None).build().new_agent();
    let mut response = agent.run(request.body(body).expect("a request")).expect("a response");
    let body = response.body_mut().read_to_string().expect("a body");
    Reply { status: response.status().as_u16(), headers: response.headers().clone(), body }
}

/// The arguments of the first form or button after `mark` in a page.
#[track_caller]
pub(crate) fn arguments_after(page: &str, mark: &str) -> Value {
    let rest = page.split_once(mark).expect(mark).1;
    let json = rest.split("data-args='").nth(1).and_then(|it| it.split('\'').next());
    let mut json = json.expect("arguments").to_owned();
    for (escape, letter) in [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">")] {
        json = json.replace(escape, letter);
    }
    serde_json::from_str(&json.replace("&#38;", "&")).expect(&json)
}
