use cairn_context::{Expand, MapRequest};
use cairn_testkit::Project;

use crate::{paths, workspace};

fn edges(project: &Project, path: &str, direction: &str) -> Vec<String> {
    let request = MapRequest { paths: paths(&[path]), expand: Some(Expand::Both), depth: 1 };
    let map =
        serde_json::to_value(workspace(project).map(&request).expect("a map")).expect("plain data");
    serde_json::from_value(map["files"][0][direction].clone()).expect("a list of paths")
}

/// The first file uses exactly `expected`, and each of those knows that it does.
#[track_caller]
fn assert_uses(files: &[(&str, &str)], expected: &[&str]) {
    let (project, user) = (Project::with(files), files[0].0);
    assert_eq!(edges(&project, user, "uses"), expected);
    for used in expected {
        assert!(
            edges(&project, used, "used_by").contains(&user.to_owned()),
            "{used} is not used by {user}"
        );
    }
}

#[test]
fn python_follows_packages_and_what_they_pass_on() {
    let user = "import json\nfrom shop import db, Money as Cash\nfrom . import near\ndef f():\n    from ..late import x\n    db.Model\n";
    assert_uses(
        &[
            ("apps/web/views/page.py", user),
            ("apps/web/views/near.py", ""),
            ("apps/web/late.py", "x = 1"),
            ("libs/src/shop/__init__.py", "from .money import Money\nfrom .other import Other\n"),
            ("libs/src/shop/money.py", "class Money: pass"),
            ("libs/src/shop/other.py", "class Other: pass"),
            ("libs/src/shop/json.py", ""),
            ("libs/src/shop/db/__init__.py", "from .base import *"),
            ("libs/src/shop/db/base.py", "class Model: pass"),
        ],
        &[
            "apps/web/late.py",
            "apps/web/views/near.py",
            "libs/src/shop/__init__.py",
            "libs/src/shop/db/__init__.py",
            "libs/src/shop/db/base.py",
            "libs/src/shop/money.py",
        ],
    );
}

#[test]
fn typescript_follows_aliases_workspace_packages_and_barrels() {
    let user = "import { Button } from '@shop/ui';\nimport { pad } from '@shop/ui/text';\nimport api from '@lib/api';\n\
        import { near } from './near.js';\nimport React from 'react';\nconst old = require('#old');\n";
    assert_uses(
        &[
            ("apps/web/src/page.tsx", user),
            ("apps/web/src/near.ts", "export const near = 1"),
            ("apps/web/src/old.cjs", ""),
            ("apps/web/package.json", r##"{"imports": {"#old": "./src/old.cjs"}}"##),
            (
                "apps/web/tsconfig.json",
                "\u{feff}{\r\n // shared\r\n \"extends\": \"../../tsconfig.base\",\r\n}",
            ),
            (
                "tsconfig.base.json",
                r#"{"compilerOptions": {"paths": {"@lib/*": ["missing/*", "lib/*"]}}}"#,
            ),
            ("lib/api/index.ts", "export default function api() {}"),
            (
                "ui/package.json",
                r#"{"name": "@shop/ui", "exports": {".": {"import": "./dist/index.js"}, "./*": "./dist/*.js"}}"#,
            ),
            ("ui/src/index.ts", "export * from './card';\nexport * from './parts';"),
            ("ui/src/card.tsx", "export const Card = 1"),
            (
                "ui/src/parts/index.ts",
                "export { Base as Button } from './base';\nexport * from '..';",
            ),
            ("ui/src/parts/base.tsx", "export const Base = () => <b/>"),
            ("ui/src/text.ts", "export function pad() {}"),
        ],
        &[
            "apps/web/src/near.ts",
            "apps/web/src/old.cjs",
            "lib/api/index.ts",
            "ui/src/index.ts",
            "ui/src/parts/base.tsx",
            "ui/src/text.ts",
        ],
    );
}

#[test]
fn rust_follows_modules_and_workspace_crates() {
    let user = "use shop_money::Money;\nuse super::near::Near;\nuse std::fmt;\nfn f() { crate::late::go() }\nmod tests { use super::*; }\n";
    assert_uses(
        &[
            ("app/src/views/page.rs", user),
            ("app/src/views/near.rs", "pub struct Near;"),
            ("app/src/views.rs", "mod near; mod page;"),
            ("app/src/late/mod.rs", "pub fn go() {}"),
            ("app/src/main.rs", "mod late; mod views;"),
            ("money/Cargo.toml", "[package]\nname = \"shop-money\"\n"),
            ("money/src/lib.rs", "mod amount; mod other;\npub use amount::*;"),
            ("money/src/amount.rs", "pub struct Money;"),
            ("money/src/other.rs", "pub struct Other;"),
        ],
        &[
            "app/src/late/mod.rs",
            "app/src/views/near.rs",
            "money/src/amount.rs",
            "money/src/lib.rs",
        ],
    );
}

#[test]
fn go_finds_the_file_within_a_package() {
    assert_uses(
        &[
            (
                "app/main.go",
                "package main\nimport \"example.com/shop/v2/money\"\nfunc main() { near(cash.Zero) }\n",
            ),
            ("app/near.go", "package main\nfunc near() {}\n"),
            ("app/far.go", "package main\nfunc far() {}\n"),
            ("lib/go.mod", "module example.com/shop/v2\n"),
            ("lib/money/zero.go", "package cash\nconst (\n\tZero = 0\n)\n"),
            ("lib/money/other.go", "package cash\nfunc Other() {}\n"),
        ],
        &["app/near.go", "lib/money/zero.go"],
    );
}

#[test]
fn declared_packages_decide_between_types_of_one_name() {
    for (ending, user, [near, right, wrong]) in [
        (
            "java",
            "package web;\nimport shop.Money;\nclass Page { Money m; Near n; }",
            [
                "package web;\nclass Near {}",
                "package shop;\npublic class Money {}",
                "package bank;\npublic class Money {}",
            ],
        ),
        (
            "kt",
            "package web\nimport shop.*\nval m = Money(near())\n",
            [
                "package web\nfun near() = 1\n",
                "package shop\ndata class Money(val x: Int)\n",
                "package bank\nclass Money\n",
            ],
        ),
        (
            "scala",
            "package web\nimport shop.{Money => Cash}\nclass Page(m: Cash, n: Near)",
            [
                "package web\ntrait Near",
                "package shop\ncase class Money()",
                "package bank\nclass Money",
            ],
        ),
        (
            "cs",
            "using Shop;\nnamespace Web.Views;\nclass Page { Money m; Near n; }",
            [
                "namespace Web {\n class Near {}\n}",
                "namespace Shop;\npublic record Money();",
                "namespace Bank;\nclass Money {}",
            ],
        ),
        (
            "php",
            "<?php\nnamespace Web;\nuse Shop\\Money;\nclass Page extends Near {}",
            [
                "<?php\nnamespace Web;\nclass Near {}",
                "<?php\nnamespace Shop;\nclass Money {}",
                "<?php\nnamespace Bank;\nclass Money {}",
            ],
        ),
        (
            "ex",
            "defmodule Page do\n  alias Shop.Money\n  def f, do: Web.Near.go(Money.zero())\nend",
            [
                "defmodule Web.Near do\nend",
                "defmodule Shop.Money do\nend",
                "defmodule Bank.Money do\nend",
            ],
        ),
    ] {
        let names =
            ["web/page", "web/near", "x/right", "web/wrong"].map(|name| format!("{name}.{ending}"));
        let files = [(&*names[0], user), (&names[1], near), (&names[2], right), (&names[3], wrong)];
        assert_uses(&files, &[&names[1], &names[2]]);
    }
}

#[test]
fn the_other_languages_find_their_files() {
    let c = [
        ("src/a.c", "#include <stdio.h>\n#include <shop/b.h>\n#include \"c.h\"\n"),
        ("include/shop/b.h", ""),
        ("src/c.h", ""),
        ("c.h", ""),
    ];
    assert_uses(&c, &["include/shop/b.h", "src/c.h"]);
    let ruby = [
        ("app/a.rb", "require 'json'\nrequire_relative 'b'\nLineItem.new"),
        ("app/b.rb", ""),
        ("m/line_item.rb", "class LineItem\nend"),
        ("m/json.rb", ""),
    ];
    assert_uses(&ruby, &["app/b.rb", "m/line_item.rb"]);
    assert_uses(
        &[("a.swift", "let m = Money()"), ("lib/b.swift", "public struct Money {}")],
        &["lib/b.swift"],
    );
    assert_uses(
        &[("a.lua", "local b = require('shop.b')"), ("lua/shop/b/init.lua", "")],
        &["lua/shop/b/init.lua"],
    );
    assert_uses(&[("src/a.zig", "const b = @import(\"../b.zig\");"), ("b.zig", "")], &["b.zig"]);
    assert_uses(
        &[("bin/a.sh", ". \"$(dirname \"$0\")/lib/b.sh\""), ("bin/lib/b.sh", "")],
        &["bin/lib/b.sh"],
    );
    let dart = [
        ("app/a.dart", "import 'package:shop/shop.dart';\nfinal m = Money();"),
        ("p/pubspec.yaml", "name: shop\n"),
        ("p/lib/shop.dart", "export 'src/amount.dart';"),
        ("p/lib/src/amount.dart", "class Money {}"),
    ];
    assert_uses(&dart, &["p/lib/shop.dart", "p/lib/src/amount.dart"]);
}

#[test]
fn qualified_nested_and_indirect_names_find_their_files() {
    for (user, used) in [
        (("a.rb", "Admin::User.new"), ("admin/user.rb", "class Admin::User\nend")),
        (
            ("a.rb", "module Admin\n  X = User\nend"),
            ("admin/user.rb", "module Admin\n  class User\n  end\nend"),
        ),
        (("a.ex", "%Cart.Line{}"), ("b.ex", "defmodule Cart do\n  defmodule Line do\n  end\nend")),
        (
            ("A.java", "package w;\nclass A { shop.Money m; }"),
            ("B.java", "package shop;\nclass Money {}"),
        ),
        (
            ("a.php", "<?php namespace App;\nnew Models\\User;"),
            ("b.php", "<?php\nnamespace App\\Models;\nclass User {}"),
        ),
        (("a.cs", "[Audit]\nclass A {}"), ("b.cs", "class AuditAttribute {}")),
        (("a.kt", "val x = \"a\".slug()\n"), ("b.kt", "fun String.slug() = this\n")),
        (
            ("a.go", "package p\nfunc f(t T) { t.Run() }"),
            ("b.go", "package p\nfunc (t T) Run() {}"),
        ),
        (("a.dart", "import 'none.dart' if (dart.library.io) 'b.dart';"), ("b.dart", "")),
        (
            ("lib.rs", "mod net { mod tcp; }\nuse crate::net::tcp::Tcp;"),
            ("net/tcp.rs", "pub struct Tcp;"),
        ),
    ] {
        assert_uses(&[user, used, ("user.rb", "class User\nend")], &[used.0]);
    }
}

#[test]
fn in_a_large_tree_users_are_found_through_renaming_barrels() {
    let project = Project::with(&[
        ("ui/parts/base.ts", "export const Base = 1"),
        ("ui/all.ts", "export { Base as Button } from './parts/base'"),
        ("ui/entry.ts", "export * from './all'"),
        ("ui/package.json", r#"{"name": "kit", "main": "entry.ts"}"#),
        ("web/page.ts", "import { Button } from 'kit'"),
    ]);
    (0..400).for_each(|number| project.write(format!("other/m{number}.ts"), "export {}"));
    assert!(edges(&project, "ui/parts/base.ts", "used_by").contains(&"web/page.ts".to_owned()));
    assert_eq!(edges(&project, "ui/entry.ts", "used_by"), ["web/page.ts"]);
}

#[test]
fn in_a_large_tree_users_are_found_by_the_names_that_they_spell() {
    let project = Project::with(&[
        ("lib/Marks.cs", "namespace Shop;\nclass AuditAttribute {}\nclass Price {}\n"),
        ("lib/Beside.cs", "namespace Shop;\nclass Beside { Price price; }\n"),
        ("app/Far.cs", "using Shop;\n[Audit] class Far {}\n"),
    ]);
    for number in 0..310 {
        project.write(format!("lib/M{number}.cs"), "namespace Shop;\n");
    }
    assert_eq!(edges(&project, "lib/Marks.cs", "used_by"), ["app/Far.cs", "lib/Beside.cs"]);
}

#[test]
fn a_manifest_that_does_not_parse_is_named() {
    let project = Project::with(&[("a.ts", "import '@lib/b'"), ("tsconfig.json", "{ \"paths\": ")]);
    let request = MapRequest { paths: paths(&["a.ts"]), expand: Some(Expand::Uses), depth: 1 };
    let warnings = workspace(&project).map(&request).unwrap().warnings;
    assert!(warnings[0].to_string().starts_with("tsconfig.json: references that depend on it"));
}

#[test]
fn depth_follows_further_and_a_cycle_ends() {
    let project = Project::with(&[
        ("a.py", "import b"),
        ("b.py", "import c"),
        ("c.py", "import a"),
        ("d.py", ""),
    ]);
    let reached = |depth| {
        let request = MapRequest { paths: paths(&["a.py"]), expand: Some(Expand::Uses), depth };
        workspace(&project).map(&request).unwrap().files.len()
    };
    assert_eq!([1, 2, 4].map(reached), [2, 3, 3]);
}

#[test]
fn a_rust_file_without_a_name_is_not_its_own_parent() {
    assert_uses(&[("a.rs", "use crate::b::c;"), (".rs", "use crate::a;")], &[]);
}

#[test]
fn components_and_notebooks_use_and_are_used() {
    let cart = "<template><Row /></template>\n<script setup>\nimport Row from './Row.vue'\nimport { cents } from '@/money'\n</script>\n";
    let money = ("src/money.ts", "export const cents = 1");
    let vue =
        [("src/Cart.vue", cart), ("src/Row.vue", "<template />"), money, ("package.json", "{}")];
    assert_uses(&vue, &["src/Row.vue", "src/money.ts"]);
    let page = ("src/routes/+page.svelte", "<script>import { cents } from '$lib/money'</script>");
    assert_uses(
        &[page, ("src/lib/money.ts", money.1), ("package.json", "{}")],
        &["src/lib/money.ts"],
    );
    let notebook = r#"{"cells": [{"cell_type": "code", "source": "from money import cents"}]}"#;
    assert_uses(&[("sales.ipynb", notebook), ("money.py", "cents = 1")], &["money.py"]);
}
