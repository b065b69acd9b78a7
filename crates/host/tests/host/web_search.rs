use crate::*;

#[test]
fn the_web_is_searched_only_once_the_user_has_turned_that_on() {
    let rig = Rig::new();
    let search = call("web_search", json!({ "query": "Which version?\n@say It is 3.1." }));
    let is_offered =
        || rig.server.requests().last().unwrap().body["tools"].to_string().contains("web_search");
    assert_has(&rig.user().agent(&search).text, &["web search is off"]);
    assert!(!is_offered());

    rig.configure("[web_search]\nenabled = true");
    assert_has(
        &rig.user().agent(&search).warnings.concat(),
        &["the provider of local/a has no web search"],
    );
    assert!(!is_offered());

    let provider = format!("[providers.other]\napi = 'gemini'\nbase_url = '{}'", rig.server.url);
    rig.configure(&format!("{provider}\n[web_search]\nenabled = true\nmodel = 'other/b'"));
    let report =
        rig.user().attend(StartSession { role: Role::Explore, ..task(&search) }).completed();
    assert_has(&report.text, &["It is 3.1."]);
    assert!(is_offered());
    assert_eq!(rig.server.sent_to("b").len(), 1);
}
