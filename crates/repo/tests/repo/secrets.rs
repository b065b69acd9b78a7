use cairn_repo::{Access::Named, SkipReason, is_secret_file, redact};
use cairn_testkit::{Project, fake_private_key, fake_token};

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
        (".npmrc", ""),
        ("infra/prod.auto.tfvars", ""),
        ("config/secrets.production.yml", ""),
        ("client_secret_42.apps.json", ""),
        ("deploy_accessKeys.csv", ""),
        (".gem/credentials", ""),
        ("deploy.txt", &key),
    ] {
        assert_eq!(read(name, text, Named).unwrap_err(), SkipReason::Secret, "{name}");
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
fn a_key_file_is_secret_in_any_encoding() {
    let project = Project::with(&[("plain.pem", &fake_private_key()), ("public.pem", "no key\n")]);
    let marked = format!("\u{feff}{}", fake_private_key());
    project.write("wide.pem", Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes)));
    let names = ["plain.pem", "wide.pem", "public.pem"];
    assert_eq!(names.map(|name| is_secret_file(&project.path(name))), [true, true, false]);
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

#[test]
fn code_about_secrets_and_files_made_to_be_shared_are_read() {
    for name in [
        "secrets.py",
        "credentials.go",
        "prod.example.tfvars",
        "k8s/service-account.yaml",
        "auth.json",
    ] {
        assert!(read(name, "x", Named).is_ok(), "{name}");
    }
}

/// `§` stands for the secret.
const SETTINGS: [(&str, &str); 34] = [
    ("Dockerfile", "ENV DB_PASSWORD §\n"),
    ("app.js", "const key = process.env.JWT_SECRET || \"§\";\n"),
    ("compose.yaml", "    - \"MYSQL_PWD=§\"\n"),
    ("app.yaml", "password: >-\n  §\n"),
    ("deploy.sh", "docker login --password § registry\n"),
    ("deploy.sh", "curl -s -u admin:§ https://shop.io\n"),
    ("init.sql", "CREATE USER a WITH PASSWORD '§';\n"),
    ("init.sql", "CREATE USER a IDENTIFIED BY '§';\n"),
    ("k8s/pull.yaml", "  .dockerconfigjson: §\n"),
    ("config/database.yml", "production:\n  password: §\n"),
    ("config/database.yml", "  password: '§' # rotated\r\n"),
    ("compose.yaml", "    - POSTGRES_PASSWORD=§\n"),
    ("k8s/app.yaml", "- name: DB_PASSWORD\n  value: §\n"),
    ("application.properties", "spring.datasource.password=§\n"),
    ("app.ini", "smtp_pass = §\n"),
    ("appsettings.json", r#"{"ClientSecret": "§"}"#),
    ("settings.xml", "<password>§</password>"),
    ("web.config", r#"<add key="SmtpPassword" value="§" />"#),
    ("Dockerfile", "ENV API_TOKEN=§\n"),
    ("deploy.sh", "export PGPASSWORD=§\n"),
    ("deploy.sh", "mysql --password=§ shop\n"),
    ("settings.py", "SECRET_KEY = '§'\n"),
    ("db.py", "connect(user='app', password='§')\n"),
    ("client.ts", "const apiKey: string = \"§\";\n"),
    ("client.js", "headers: { Authorization: 'Bearer §' }\n"),
    ("main.go", "password := \"§\"\n"),
    ("main.rs", "const API_KEY: &str = \"§\";\n"),
    ("wp-config.php", "define('DB_PASSWORD', '§');\n"),
    ("Db.java", "\"jdbc:mysql://db.shop.io/x?user=app&password=§&ssl=true\""),
    ("Db.java", "\"jdbc:oracle:thin:app/§@db.shop.io:1521:x\""),
    ("Db.cs", "\"Server=db;User Id=app;Password=§;Encrypt=true\""),
    ("db.go", "sql.Open(\"mysql\", \"app:§@tcp(db:3306)/x\")"),
    ("db.go", "\"host=db user=app password=§ dbname=x\""),
    ("db.rb", "'mongodb+srv://app:§@cluster0.shop.net/x'"),
];

#[test]
fn the_value_of_a_key_that_names_a_secret_is_blanked_in_a_file_and_in_output() {
    for (name, form) in SETTINGS {
        for secret in ["Tr0ub4dor/h0rse", "k9Xw2LmQ7pRz4VbN8cYt", "Winter2026!x9"] {
            let (text, blanked) = (form.replace('§', secret), form.replace('§', "[REDACTED]"));
            let file = read(name, &text, Named).unwrap();
            assert_eq!(file.text.trim_end(), blanked.trim_end(), "{name}");
            assert_eq!(redact(&text).0, blanked);
        }
    }
    assert_eq!(read("app.yml", "password: swordfish", Named).unwrap().text, "password: [REDACTED]");
}

#[test]
fn names_templates_and_placeholders_in_its_place_are_left_alone() {
    for (name, form) in SETTINGS {
        for value in [
            "${DB_PASSWORD}",
            "$TOKEN2",
            "changeme123",
            "password123",
            "your-key-1",
            "API_TOKEN_V2",
        ] {
            let text = form.replace('§', value);
            assert!(read(name, &text, Named).unwrap().warnings.is_empty(), "{text}");
        }
    }
    for (name, text) in [
        ("tests/test_utils.py", "url = 'http://user:pass%20pass@complex.url.com/path'"),
        ("tests/test_login.py", "login(password='Winter2026!x9')"),
        ("forms.py", "password = form.password1\ntoken = b64encode(raw)\nsecret = sha256"),
        ("lexer.ts", "const token: Token2 = next(); const key = 'a1b2c3d4e5f6a7b8c9d0';"),
        ("ci.yml", "id-token: write\npassword: ${{ secrets.PYPI }}\nsecret: db-password"),
        ("en.json", r#"{"forgotPassword": "Forgot?", "confirm_password": "Wiederholen"}"#),
        ("vault.py", "secret = 'projects/123/secrets/db/versions/1'"),
        ("app.js", "fetch('http://host:8080/@scope/name1@2.0.0')"),
    ] {
        assert_eq!(read(name, text, Named).unwrap().text, text);
    }
    let shown = "E   http://user:pass%23pass@complex.url.com/path";
    assert_eq!(redact(shown).0, shown);
}

#[test]
fn vendors_shapes_are_blanked_wherever_they_stand() {
    let (mixed, hex) = ("Ab3".repeat(15), "a1".repeat(16));
    for token in [
        format!("SG.{}.{}", &mixed[..22], &mixed[..43]),
        format!("SK{hex}"),
        format!("key-{hex}"),
        format!("shpat_{hex}"),
        format!("dop_v1_{hex}{hex}"),
        format!("whsec_{mixed}"),
        format!("GOCSPX-{mixed}"),
        format!("hvs.{mixed}"),
        format!("gsk_{mixed}"),
    ] {
        assert_eq!(
            read("tests/a.py", format!("f('{token}')"), Named).unwrap().text,
            "f('[REDACTED]')"
        );
    }
    assert_eq!(redact(&format!("123456789:AA{}", &mixed[..33])).0, "123456789:[REDACTED]");
}

proptest::proptest! {
    #![proptest_config(cairn_testkit::seeded(2000))]

    #[test]
    fn blanking_keeps_the_lines_of_any_text(
        text in r#"(password|é|://|[:=@;"'<>/ \n]|KEY|API_|Bearer |k9Xw2LmQ7|</|, |tcp\(|value: ){0,24}"#,
        name in "(é|a\\.yml|a\\.py|tests/a\\.py)",
    ) {
        let clean = cairn_repo::redact_file(&cairn_repo::RepoPath::from_bytes(name.as_bytes()), &text).0;
        assert_eq!(clean.lines().count(), text.lines().count());
    }
}
