//! Code inside other files: components and notebooks.

use cairn_codemap::Language;

use crate::outline_of;

/// Each definition as `LINE NAME`, then each import.
fn contents(name: &str, text: &str) -> Vec<String> {
    let outline = outline_of(name, text);
    assert_eq!(outline.flaw, None);
    let symbols = outline.symbols.iter().map(|it| format!("{} {}", it.line, it.name));
    symbols.chain(outline.imports.iter().map(|it| it.module.clone())).collect()
}

#[test]
fn a_component_is_mapped_by_its_scripts() {
    let vue = "<template><p>é {{ a < b }}</p></template>\n<!-- <script>function old() {}</script> -->\n\
        <script setup lang=\"ts\" generic=\"T extends Row<Cell>\">\nimport { cents } from './money'\n\
        function total(rows: T[]): number { return 1 }\n</script>\n<script src=\"./more.ts\" />\n<style>p { top: 0 }</style>\n";
    assert_eq!(contents("Cart.vue", vue), ["5 total", "./money", "./more.ts"]);
    let options =
        "<script>\nexport default {\n  methods: {\n    pay() { return 1 }\n  }\n}\n</script>\n";
    assert!(contents("Cart.vue", options).contains(&"4 pay".to_owned()));
    let svelte = "<script context=\"module\">export function load() {}</script>\n{#if a}<b/>{/if}\n\
        <script type=\"application/ld+json\">{\"a\": 1, \"b\": 2}</script>\n";
    assert_eq!(contents("Page.svelte", svelte), ["1 load"]);
    let astro = "---\nimport Card from './Card.astro'\nfunction title() {}\n---\n<Card />\n<script>function open() {}</script>";
    assert_eq!(contents("index.astro", astro), ["3 title", "6 open", "./Card.astro"]);
}

#[test]
fn a_notebook_is_mapped_despite_its_magics_if_it_is_in_python() {
    let cells = "# Notebook in python, …\n# %% cell 1\n%matplotlib inline\nfiles = !ls -l\nimport sales\n\
        # %% cell 2\n%%bash\nfor a in *; do echo $a; done\n# %% cell 3\ndef plot():\n    !rm a.png\n";
    assert_eq!(contents("a.ipynb", cells), ["10 plot", "sales"]);
    assert_eq!(Language::detect("a.ipynb", &cells.replace("python", "r")), None);
}
