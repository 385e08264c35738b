//! The driver's end of an entrant's process, which may hang, panic or die at any time.
//!
//! The driver writes an empty line once the process is on its stage, and then an
//! [`Order`](crate::round::Order) for each round. Each line is answered by one [`Reply`].

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, bail};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::meter::Sample;

/// What an entrant's process says, as one line of JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Ready,
    Sample(Sample),
    Panic(String),
}

/// Dropping it kills the process.
pub(super) struct Process {
    child: Child,
    orders: ChildStdin,
    replies: Receiver<String>,
}

impl Process {
    pub fn spawn(mut command: Command) -> anyhow::Result<Self> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start")?;
        let (orders, stdout) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .expect("both are piped");
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Ok(Self {
            child,
            orders,
            replies,
        })
    }

    pub fn id(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Lets the process set itself up, and waits until it has.
    pub fn begin(&mut self, patience: Duration) -> anyhow::Result<()> {
        self.ask("", patience).map(drop)
    }

    pub fn run_round(&mut self, order: &str, patience: Duration) -> anyhow::Result<Sample> {
        self.ask(order, patience)?
            .context("answered a round with no sample")
    }

    fn ask(&mut self, line: &str, patience: Duration) -> anyhow::Result<Option<Sample>> {
        // An order fits in the pipe, so this cannot block. If the process has died, the reply says how.
        let _ = self.orders.write_all(format!("{line}\n").as_bytes());
        let reply = match self.replies.recv_timeout(patience) {
            Ok(reply) => reply,
            Err(RecvTimeoutError::Timeout) => bail!("hung: no answer in {patience:.1?}"),
            Err(RecvTimeoutError::Disconnected) => bail!("died with {}", self.child.wait()?),
        };
        match serde_json::from_str(&reply).with_context(|| format!("answered {reply:?}"))? {
            Reply::Ready => Ok(None),
            Reply::Sample(sample) => Ok(Some(sample)),
            Reply::Panic(message) => bail!("panicked: {message}"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(script: &str, patience: Duration) -> String {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        let mut process = Process::spawn(command).unwrap();
        let error = process.run_round("{}", patience).unwrap_err();
        let folder = format!("/proc/{}", process.id());
        drop(process);
        assert!(
            !std::fs::exists(folder).unwrap(),
            "the process outlived its handle"
        );
        error.to_string()
    }

    #[test]
    fn each_way_to_fail_is_named() {
        let long = Duration::from_secs(60);
        assert!(failure("exec sleep 600", Duration::from_millis(20)).starts_with("hung"));
        assert_eq!(failure("exit 3", long), "died with exit status: 3");
        assert_eq!(
            failure(r#"echo '{"Panic": "oops"}'"#, long),
            "panicked: oops"
        );
        assert_eq!(failure("echo hello", long), r#"answered "hello""#);
    }
}
