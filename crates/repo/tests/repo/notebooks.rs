//! Notebooks are read, edited and compared by their cells.

use cairn_repo::Access;
use cairn_testkit::{Project, assert_has, assert_lacks, seeded};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{diff_text, edit, read, rewrite};

const NAME: &str = "sales.ipynb";

/// A notebook with a plot, laid out as Jupyter saves it.
fn notebook() -> String {
    let plot = "iVBORw0KGgo".repeat(5000);
    format!(
        r##"{{
 "cells": [
  {{
   "cell_type": "markdown",
   "id": "one",
   "metadata": {{}},
   "source": [
    "# Sales\n",
    "\n",
    "By caf\u00e9."
   ]
  }},
  {{
   "cell_type": "code",
   "execution_count": 3,
   "id": "two",
   "metadata": {{"scale": 1.50}},
   "outputs": [{{"data": {{"image/png": "{plot}"}}, "output_type": "display_data"}}],
   "source": [
    "total = sum(sales)\n",
    "plot(total)"
   ]
  }}
 ],
 "metadata": {{"kernelspec": {{"language": "python"}}}},
 "nbformat": 4,
 "nbformat_minor": 5
}}
"##
    )
}

fn shown(json: impl AsRef<[u8]>) -> String {
    read(NAME, json, Access::Listed).expect("a notebook is source").text
}

fn cells(project: &Project) -> Vec<Value> {
    let notebook: Value = serde_json::from_slice(&project.read(NAME)).expect("JSON");
    notebook["cells"].as_array().expect("a list of cells").clone()
}

#[test]
fn a_notebook_is_shown_as_its_cells_without_their_outputs() {
    let expected = "\n# %% [markdown] cell 1\n# # Sales\n#\n# By café.\n\n\
        # %% cell 2 (1 output not shown)\ntotal = sum(sales)\nplot(total)\n";
    for json in [notebook(), format!("\u{feff}{}", notebook().replace('\n', "\r\n"))] {
        assert_eq!(shown(json).split_once('\n').unwrap().1, expected);
    }
    assert_eq!(shown("<<<<<<< ours\n{"), "<<<<<<< ours\n{");
}

#[test]
fn an_edit_changes_only_its_own_line_of_the_json() {
    for json in [notebook(), notebook().replace('\n', "\r\n")] {
        let project = Project::with(&[(NAME, &json)]);
        edit(&project, NAME, "sum(sales)", "sum(\"net\")").unwrap();
        assert_eq!(project.text_of(NAME), json.replace("sum(sales)", r#"sum(\"net\")"#));
    }
}

#[test]
fn cells_are_added_moved_and_removed_by_their_headings() {
    let project = Project::with(&[(NAME, &notebook())]);
    let before = cells(&project);
    edit(&project, NAME, "# %% cell 2", "# %%\nimport os\n\n# %% [markdown]\n# Now\n# %% cell 2")
        .unwrap();
    let after = cells(&project);
    assert_eq!([&after[0], &after[3]], [&before[0], &before[1]]);
    assert_eq!([&after[1]["source"], &after[1]["outputs"]], [&json!(["import os"]), &json!([])]);
    assert_eq!([&after[2]["source"], &after[2]["outputs"]], [&json!(["Now"]), &Value::Null]);
    assert!(after[1]["id"].is_string() && after[1]["id"] != after[2]["id"]);

    rewrite(
        &project,
        NAME,
        "# %% cell 4\ntotal = sum(sales)\nplot(total)\n# %% cell 2\nimport os\n",
    )
    .unwrap();
    assert_eq!(cells(&project), [after[3].clone(), after[1].clone()]);
}

#[test]
fn a_new_notebook_is_written_as_cells_or_as_json() {
    let project = Project::with(&[]);
    rewrite(&project, NAME, "x = 1\n# %%\ny = 2\n").unwrap();
    assert_eq!(
        cells(&project).iter().map(|it| &it["source"][0]).collect::<Vec<_>>(),
        ["x = 1", "y = 2"]
    );
    assert!(rewrite(&project, NAME, &notebook()[..200]).is_err());
    rewrite(&project, NAME, &notebook()).unwrap();
    assert_eq!(project.text_of(NAME), notebook());
}

#[test]
fn a_diff_has_the_cells_and_no_pictures() {
    let project = Project::in_git(&[(NAME, &notebook())]);
    project.write(NAME, notebook().replace("iVBOR", "AAAAA"));
    assert_has(&diff_text(&project, "uncommitted", &[]), &["Only its outputs"]);
    edit(&project, NAME, "plot(total)", "plot(net)").unwrap();
    let uncommitted = diff_text(&project, "uncommitted", &[]);
    assert_has(&uncommitted, &["+++ b/sales.ipynb", "\n-plot(total)\n+plot(net)\n"]);
    assert_lacks(&uncommitted, &["KGgo"]);
    project.commit();
    assert_eq!(diff_text(&project, "HEAD^!", &[]), uncommitted);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_cell_keeps_whatever_it_holds_when_its_start_is_edited(
        lines in prop::collection::vec("(#{0,3} ?)(%% ?)?(cell 1|\"é\\\\|)", 0..5), is_code: bool,
    ) {
        let source = |start: &str| format!("{start}\n{}\nend", lines.join("\n"));
        let kind = if is_code { "code" } else { "markdown" };
        let json = json!({"cells": [{"cell_type": kind, "source": source("old")}]});
        let project = Project::with(&[(NAME, &json.to_string())]);
        edit(&project, NAME, "old", "new").unwrap();
        let [cell] = &cells(&project)[..] else { panic!("the cell was split") };
        let lines: Vec<String> = serde_json::from_value(cell["source"].clone()).unwrap();
        prop_assert_eq!(lines.concat(), source("new"));
    }
}
