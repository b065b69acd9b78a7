//! The editor's thread, which reads one line after another.

use std::{
    io,
    process::Command,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use cairn_repo::{locked, redact};
use reedline::{
    ColumnarMenu, EditCommand, FileBackedHistory, HistoryItem, MenuBuilder, Reedline, ReedlineMenu,
    Signal,
};

use super::{
    Context, Input, Question,
    completion::Completing,
    keys::{self, Keys},
    painting::Painter,
    write_lines,
};

const POLL: Duration = Duration::from_millis(20);
const HISTORY_LENGTH: usize = 2000;

pub(super) fn read_until_stopped(context: &Arc<Context>) {
    loop {
        let (question, output) = {
            let mut state = locked(&context.state);
            if state.is_stopping {
                return;
            }
            (state.asked, state.is_hidden) = (state.wanted.clone(), false);
            (state.asked.clone(), std::mem::take(&mut state.output))
        };
        write_lines(&output);
        write_lines(question.as_ref().map_or(&[], |it| &it.lines));
        if let Err(error) = read_line(context, question.as_ref()) {
            write_lines(&[format!("error: cannot read from the terminal: {error}")]);
            return (context.on_input)(Input::End);
        }
    }
}

/// Returns when the line is entered, or has made way. Each line gets a new editor, since an old one
/// would paint over what has been printed since.
fn read_line(context: &Arc<Context>, question: Option<&Question>) -> io::Result<()> {
    let painter = Painter {
        context: context.clone(),
        leave: Arc::new(AtomicBool::new(false)),
        is_final: false,
    };
    let folder = tempfile::tempdir()?;
    let mut editor = new_editor(context, &painter);
    if question.is_none() {
        editor = for_messages(editor, context, folder.path().join("message.md"));
        let (text, position) = std::mem::take(&mut locked(&context.state).draft);
        let cursor = EditCommand::MoveToPosition { position, select: false };
        editor.run_edit_commands(&[EditCommand::InsertString(text), cursor]);
    }
    locked(&context.state).repaint = Some(editor.repaint_signal());
    let mut is_suspending = false;
    loop {
        let signal = match editor.read_line(&painter) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
                ) =>
            {
                let program = context.options.external_editor.first().map_or("", String::as_str);
                write_lines(&[format!(
                    "\nerror: cannot start the editor {program:?}: {error}; set $VISUAL or $EDITOR"
                )]);
                continue;
            }
            other => other?,
        };
        let has_text = !editor.current_buffer_contents().is_empty();
        let input = match signal {
            Signal::Success(text) => {
                (context.on_input)(entered(context, &mut editor, question, text));
                return Ok(());
            }
            Signal::HostCommand(key) => match key.as_str() {
                keys::INTERRUPT
                    if has_text && (question.is_some() || !locked(&context.state).is_busy) =>
                {
                    let text = editor.current_buffer_contents().to_owned();
                    remember(&mut editor, question, &text);
                    editor.run_edit_commands(&[EditCommand::Clear]);
                    continue;
                }
                keys::END if has_text => {
                    editor.run_edit_commands(&[EditCommand::Delete]);
                    continue;
                }
                keys::SUSPEND => {
                    (is_suspending, locked(&context.state).is_hidden) = (true, true);
                    continue;
                }
                keys::END => Input::End,
                keys::ESCAPE => Input::Escape,
                _ => Input::Interrupt,
            },
            _ => break,
        };
        (context.on_input)(input);
    }
    if question.is_none() {
        locked(&context.state).draft =
            (editor.current_buffer_contents().to_owned(), editor.current_insertion_point());
    }
    if is_suspending {
        suspend_process();
    }
    Ok(())
}

fn entered(
    context: &Context,
    editor: &mut Reedline,
    question: Option<&Question>,
    text: String,
) -> Input {
    remember(editor, question, &text);
    let Some(question) = question else { return Input::Message(text) };
    let mut state = locked(&context.state);
    state.wanted.take_if(|it| it == question);
    // Those keys were no typing of the draft, so the next question need not wait.
    state.last_key = None;
    Input::Answer { topic: question.topic.clone(), text }
}

/// A history that cannot be written must not cost the user their message.
fn remember(editor: &mut Reedline, question: Option<&Question>, text: &str) {
    if question.is_none() && !text.trim().is_empty() {
        let _ = editor.history_mut().save(HistoryItem::from_command_line(redact(text).0));
        let _ = editor.sync_history();
    }
}

fn new_editor(context: &Arc<Context>, painter: &Painter) -> Reedline {
    Reedline::create()
        .use_bracketed_paste(true)
        .with_ansi_colors(context.options.has_colour)
        .with_edit_mode(Box::new(Keys::new(context.clone())))
        .with_highlighter(Box::new(painter.clone()))
        .with_status_line(Box::new(painter.clone()))
        .with_transient_prompt(Box::new(Painter { is_final: true, ..painter.clone() }))
        .with_external_printer(painter.clone())
        .with_break_signal(painter.leave.clone())
        .with_poll_interval(POLL)
        // `remember` saves each line, without its secrets.
        .with_history_exclusion_prefix(Some(String::new()))
}

fn for_messages(
    mut editor: Reedline,
    context: &Arc<Context>,
    draft_file: std::path::PathBuf,
) -> Reedline {
    let options = &context.options;
    let file = options.history_file.clone();
    if let Some(Ok(history)) = file.map(|it| FileBackedHistory::with_file(HISTORY_LENGTH, it)) {
        editor = editor.with_history(Box::new(history));
    }
    if let Some((program, arguments)) = options.external_editor.split_first() {
        let mut command = Command::new(program);
        command.args(arguments);
        editor = editor.with_buffer_editor(command, draft_file);
    }
    let menu = ColumnarMenu::default().with_name(keys::MENU).with_marker("> ");
    editor
        .with_completer(Box::new(Completing(context.clone())))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(menu)))
        .with_quick_completions(true)
}

/// The editor has turned the terminal's own Ctrl-Z off.
fn suspend_process() {
    #[cfg(unix)]
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
}
