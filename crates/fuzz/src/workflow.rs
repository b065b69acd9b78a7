use cairn_repo::decode_text;
use cairn_workflows::{Frontend, Library, Workflow};

pub(crate) fn workflow(input: &[u8]) {
    let text = decode_text(input.to_vec());
    match Workflow::parse("own", &text) {
        Ok(workflow) => {
            let library = Library::new();
            workflow.estimate(&library, &Default::default(), true, &|_| true);
            assert!(!workflow.skill(&library, Frontend::Cli, "the task", &|_| None).is_empty());
        }
        Err(problem) => {
            let lines = text.matches(['\n', '\r']).count() + 1;
            assert!((1..=lines).contains(&problem.line), "{problem:?} is in no line of {lines}");
        }
    }
}
