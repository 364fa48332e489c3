//! Follows docs/tutorial.md as a reader would, taking every file and command from the page.
//!
//! - A `yaml` block is saved in the file that its first line names, and a `diff` block edits that file.
//! - In a `console` block, a line that starts with `$ ` is run, and must print the lines below it.
//!   There, `…` stands for any text within a line, and a line with only `…` for any number of lines.
//! - A command must succeed, unless the page shows its exit code with `echo $?`.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::harness::*;

const GAP: &str = "…";
const SHOW_EXIT_CODE: &str = "echo $?";

#[test]
fn every_command_of_the_tutorial_prints_what_the_page_shows() {
    let reader = follow(&fs::read_to_string(project("docs/tutorial.md")).unwrap());

    assert!(reader.host.is_some(), "the page never ran the operator");
}

#[test]
#[should_panic(expected = "the page shows")]
fn a_page_that_shows_other_output_fails() {
    follow("```console\n$ echo one; echo two\none\n```");
}

#[test]
#[should_panic(expected = "the page does not show that")]
fn a_page_that_hides_a_failed_command_fails() {
    follow("```console\n$ false\n```");
}

#[test]
fn a_gap_excuses_only_the_text_that_it_stands_for() {
    assert!(fits(&["a … c"], &["a b c"]));
    assert!(!fits(&["a … c"], &["a b d"]));
    assert!(!fits(&["a … c"], &["a b", " c"]));

    assert!(fits(&["a", GAP, "d"], &["a", "b", "c", "d"]));
    assert!(fits(&["a", GAP, "d"], &["a", "d"]));
    assert!(!fits(&["a", GAP, "d"], &["a", "d", "e"]));
}

#[track_caller]
fn follow(page: &str) -> Reader {
    let mut reader = Reader::new();

    for block in page.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        match language {
            "yaml" => reader.save(text),
            "diff" => reader.edit(text),
            "console" => reader.enter_all(text),
            other => panic!("a block of `{other}` would go unchecked"),
        }
    }

    reader
}

/// A command, and the output that the page shows for it.
struct Step<'a> {
    command: &'a str,
    shown: Vec<&'a str>,
}

impl Step<'_> {
    fn shows(&self, output: &str) -> bool {
        let lines: Vec<_> = output.lines().map(str::trim_end).collect();
        fits(&self.shown, &lines)
    }

    /// Waits for output that takes a moment to become what the page shows.
    fn wait_for(&self, mut read: impl FnMut() -> String) {
        let goal = format!("`{}` prints:\n{}", self.command, self.shown.join("\n"));
        let mut last = String::new();

        until(&goal, || {
            let output = read();
            if output != last {
                eprintln!("{output}");
                last = output;
            }
            self.shows(&last)
        });
    }
}

/// Someone with an empty folder and two terminals.
struct Reader {
    /// The first terminal, once `konsort run` occupies it.
    host: Option<Daemon>,
    folder: Folder,
    /// For the files that the reader does not see: the host's output, and a link to the binary.
    scratch: Folder,
    /// The `export` lines that were pasted into the second terminal.
    exports: String,
    exit_code: i32,
}

impl Reader {
    fn new() -> Self {
        let scratch = Folder::new("scratch");
        let binary = std::path::absolute(konsort().get_program()).unwrap();
        symlink(binary, scratch.path("konsort")).unwrap();

        Self {
            host: None,
            folder: Folder::new("tutorial"),
            scratch,
            exports: String::new(),
            exit_code: 0,
        }
    }

    fn save(&self, block: &str) {
        self.folder.write_bytes(file_name(block), block.as_bytes());
    }

    fn edit(&self, block: &str) {
        let mut old = String::new();
        let mut new = String::new();

        for line in block.split_inclusive('\n').skip(1) {
            let (sign, text) = line.split_at(1);
            if sign != "+" {
                old += text;
            }
            if sign != "-" {
                new += text;
            }
        }

        self.folder.edit(file_name(block), &old, &new);
    }

    fn enter_all(&mut self, block: &str) {
        let mut steps: Vec<Step> = Vec::new();
        for line in block.lines() {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step {
                    command,
                    shown: Vec::new(),
                }),
                None => steps.last_mut().unwrap().shown.push(line),
            }
        }

        for (index, step) in steps.iter().enumerate() {
            self.enter(step);

            let next = steps.get(index + 1).map(|next| next.command);
            assert!(
                self.exit_code == 0 || next == Some(SHOW_EXIT_CODE),
                "`{}` exited with {}, and the page does not show that",
                step.command,
                self.exit_code
            );
        }
    }

    fn enter(&mut self, step: &Step) {
        eprintln!("$ {}", step.command);

        if step.command.starts_with("konsort run") {
            self.start_host(step);
        } else if step.command.starts_with("kubectl get") {
            // A test is quicker than a reader, and a read is safe to repeat.
            step.wait_for(|| self.output_of(step.command));
        } else {
            let output = self.output_of(step.command);
            assert!(
                step.shows(&output),
                "`{}` printed:\n{output}\nbut the page shows:\n{}",
                step.command,
                step.shown.join("\n")
            );
        }
    }

    fn start_host(&mut self, step: &Step) {
        let screen = self.scratch.path("screen");
        let read_screen = || fs::read_to_string(&screen).unwrap_or_default();
        let mut shell = self.shell(&format!("exec {} >\"$SCREEN\" 2>&1", step.command));
        let mut host = Daemon::start(shell.env("SCREEN", &screen));

        step.wait_for(|| {
            let has_ended = host.process.try_wait().unwrap().is_some();
            assert!(!has_ended, "the host ended:\n{}", read_screen());
            read_screen()
        });

        self.host = Some(host);
        self.exports = read_screen()
            .split_inclusive('\n')
            .filter(|line| line.starts_with("export "))
            .collect();
    }

    /// Runs a command in the second terminal, and gives both of its streams as that would show them.
    fn output_of(&mut self, command: &str) -> String {
        // Each command has a shell of its own, so the subshell restores `$?`.
        let script = format!(
            "exec 2>&1\n{}(exit {})\n{command}",
            self.exports, self.exit_code
        );
        let ran = run(&mut self.shell(&script));

        self.exit_code = ran.code.unwrap();
        ran.stdout
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script])
            .current_dir(self.folder.path(""))
            .env("PATH", path_with(&self.scratch.path("")))
            .env("KUBECACHEDIR", self.scratch.path("kubectl-cache"));

        for (name, value) in konsort().get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }

        shell
    }
}

fn file_name(block: &str) -> &str {
    let first_line = block.lines().next().unwrap();
    first_line
        .strip_prefix("# ")
        .expect("a block's first line names its file")
}

/// Whether the printed lines are the shown ones, apart from the gaps.
fn fits(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([], _) => printed.is_empty(),
        ([GAP, rest @ ..], _) => (0..=printed.len()).any(|skip| fits(rest, &printed[skip..])),
        ([_, ..], []) => false,
        ([first, rest @ ..], [line, later @ ..]) => line_fits(first, line) && fits(rest, later),
    }
}

fn line_fits(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once(GAP) else {
        return shown == printed;
    };
    let Some(tail) = printed.strip_prefix(start) else {
        return false;
    };

    (0..=tail.len())
        .filter_map(|skip| tail.get(skip..))
        .any(|end| line_fits(rest, end))
}
