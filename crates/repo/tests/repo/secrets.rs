use cairn_repo::{Access::Named, Reason, redact};
use cairn_testkit::{fake_private_key, fake_token};

use crate::read;

#[test]
fn secret_files_are_refused_even_by_name() {
    let key = fake_private_key();
    for (name, text) in [
        (".env", ""),
        ("app/.env.local", ""),
        ("prod.ENV", ""),
        (".env_prod", ""),
        ("id_ed25519", ""),
        ("deploy.txt", &key),
    ] {
        assert_eq!(read(name, text, Named).unwrap_err(), Reason::Secret, "{name}");
    }
}

#[test]
fn a_token_in_source_is_blanked_and_reported() {
    let file = read("a.py", format!("import os\nTOKEN = '{}'\n", fake_token()), Named).unwrap();
    assert_eq!(file.text, "import os\nTOKEN = '[REDACTED]'\n");
    assert_eq!(file.warnings[0].to_string(), "a.py: a secret on line 2 was replaced by [REDACTED]");
}

#[test]
fn each_known_shape_is_blanked() {
    let tail = "Ab3".repeat(14);
    for prefix in
        ["sk-proj-", "sk-ant-api03-", "sk-", "github_pat_", "glpat-", "sk_live_", "xoxb-1234-"]
    {
        assert_eq!(redact(&format!("key=\"{prefix}{tail}\"")).0, "key=\"[REDACTED]\"", "{prefix}");
    }
    assert_eq!(redact(&format!("?t%3D{}", fake_token())).0, "?t%3D[REDACTED]");
    for password in ["Xy7$kq9*Lm2", "CorrectHorseBattery"] {
        assert_eq!(
            redact(&format!("redis://:{password}@db.shop.io")).0,
            "redis://:[REDACTED]@db.shop.io"
        );
    }
    assert_eq!(redact(&format!("AKIA{}", "Q7".repeat(8))).0, "[REDACTED]");
    assert_eq!(
        redact("postgres://app:s3cretpass@db.shop.io/x").0,
        "postgres://app:[REDACTED]@db.shop.io/x"
    );
}

#[test]
fn a_key_inside_another_file_is_blanked_and_lines_keep_their_numbers() {
    let key = fake_private_key();
    let in_json = key.replace('\n', "\\n");
    let in_yaml = key.replace('\n', "\n    ");
    let concatenated = key.replace('\n', "\\n\" +\n  \"");
    let unfinished = key.split("MIIE==").next().unwrap().to_owned();
    let joints = [
        "\\n\"\n  b\"",
        "\\r\\n\" \\\n\"",
        "' .\n'",
        "\n\\\\",
        "\");\nsb.append(\"",
        "\\\\n",
        "&#10;",
    ];
    let joined = joints.map(|joint| key.replace('\n', joint));
    let slashes_escaped = in_json.replace('/', "\\/");
    for form in
        [key, in_json, in_yaml, concatenated, unfinished, slashes_escaped].into_iter().chain(joined)
    {
        let text = format!("key = \"{form}\"\nafter = 1\n");
        let clean = redact(&text).0;
        assert!(!clean.contains("MIIE") && clean.ends_with("after = 1\n"), "{clean}");
        assert_eq!(clean.lines().count(), text.lines().count());
    }
}

#[test]
fn ordinary_code_is_left_alone() {
    let header = fake_private_key().lines().next().unwrap().to_owned();
    for text in [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "http://127.0.0.1:8080/v1 and http://user:passw0rd1@localhost/db",
        "https://user:password@host.com and https://u:${PASSWORD1}@host.com",
        "class=\"task-admin-dashboard-overview-panel\"",
        &format!("if text.starts_with(\"{header}\") {{ return true; }}"),
    ] {
        assert_eq!(redact(text), (text.into(), Vec::new()));
    }
}
