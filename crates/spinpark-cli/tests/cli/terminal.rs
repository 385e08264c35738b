//! `spinpark top` on a real pseudo-terminal.

use std::path::PathBuf;
use std::process::Command;

use crate::live::{Demo, eventually};
use crate::support::Files;

/// A tmux server of the test's own.
struct Tmux(PathBuf);

impl Tmux {
    fn run(&self, args: &[&str]) -> String {
        let mut command = Command::new("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(&self.0)
            .args(args);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    }

    /// Waits for a line that holds all of `parts`, and returns the screen.
    #[track_caller]
    fn await_line(&self, parts: &[&str]) -> String {
        eventually(&parts.join(" "), || {
            let screen = self.run(&["capture-pane", "-p"]);
            let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
            screen.lines().any(has_all).then_some(screen)
        })
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn top_follows_keys_outlives_its_service_and_restores_the_terminal() {
    let demo = Demo::start();
    demo.await_contention();
    let files = Files::new();
    let tmux = Tmux(files.0.path().join("tmux"));
    let script = r#"was=$(stty -g); "$0" top "$1" --interval 200ms; echo "exit $?"
                    [ "$was" = "$(stty -g)" ] && echo restored; sleep 300"#;
    let binary = env!("CARGO_BIN_EXE_spinpark");
    tmux.run(&[
        "new-session",
        "-d",
        "-x120",
        "-y30",
        "sh",
        "-c",
        script,
        binary,
        &demo.url,
    ]);

    tmux.await_line(&["Waits up to", "service.rs", "mutex_lock"]);
    tmux.run(&["send-keys", "End"]);
    eventually("an idle site is selected", || {
        let screen = tmux.run(&["capture-pane", "-p"]);
        let title = screen.lines().find(|line| line.contains("Waits up to"))?;
        (title.contains("pool_idle") || title.contains("condvar_wait")).then_some(())
    });
    demo.configure("mode = 'off'");
    tmux.await_line(&["mode off"]);
    tmux.run(&["resize-window", "-x70", "-y20"]);
    tmux.await_line(&["service.rs", "pool_join", "%"]);

    drop(demo);
    assert!(tmux.await_line(&["Retrying"]).contains("pool_join"));
    tmux.run(&["send-keys", "q"]);
    let screen = tmux.await_line(&["restored"]);
    assert!(
        screen.contains("exit 0") && !screen.contains("pool_join"),
        "{screen}"
    );
}
