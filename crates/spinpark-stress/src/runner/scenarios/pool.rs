//! The blocking pool, `fs` on top of it, and runtimes that threads keep waking.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use spinpark::tokio::fs;
use spinpark::tokio::task::spawn_blocking;
use tempfile::TempDir;
use tokio::runtime::Handle;

use crate::runner::actor::{Actor, Planned, planned_panic};
use crate::runner::evidence::Count;
use crate::runner::stage::{Cast, Scenario, Stage};

/// Jobs that return, panic, are aborted, are left behind, or need each other.
#[derive(Default)]
struct Jobs {
    /// Each job holds a clone, and counts itself when it runs.
    ran: Arc<Count>,
    due: Count,
}

pub fn jobs(stage: &mut Stage) {
    stage.play(Jobs::default());
}

impl Scenario for Jobs {
    const CAST: Cast = Cast::Tasks;

    async fn task_step(&self, actor: &mut Actor) {
        if actor.one_in(16) {
            let (sender, receiver) = mpsc::channel();
            let first = spawn_blocking(move || receiver.recv());
            spawn_blocking(move || sender.send(()));
            return first.await.unwrap().expect("the second job ran");
        }

        let (ran, answer, panics) = (self.ran.clone(), actor.rng.u64(..), actor.one_in(50));
        let mut stand_in = Actor {
            rng: actor.rng.fork(),
            ..*actor
        };
        let job = spawn_blocking(move || {
            ran.add(1);
            stand_in.dawdle();
            if panics {
                planned_panic();
            }
            (Box::new(answer), ran)
        });
        let aborted = actor.one_in(8);
        let outcome = if aborted {
            actor.dawdle();
            job.abort();
            Some(job.await)
        } else {
            actor.may_cancel(job).await
        };
        match outcome {
            Some(Err(error)) if error.is_cancelled() => return assert!(aborted, "a job was lost"),
            Some(Err(error)) => assert!(panics && error.into_panic().is::<Planned>()),
            Some(Ok((result, _))) => assert_eq!(*result, answer),
            None => {}
        }
        self.due.add(1);
    }

    fn audit(mut self, _: &Stage) {
        // A job or a result that is never dropped shows as a hang.
        while Arc::get_mut(&mut self.ran).is_none() {
            thread::sleep(Duration::from_micros(100));
        }
        assert_eq!(self.ran.get(), self.due.get(), "conservation of jobs");
    }
}

/// Each actor writes a file of its own, reads it back, and looks for it.
struct Files(TempDir);

pub fn files(stage: &mut Stage) {
    stage.shorten(4);
    stage.play(Files(TempDir::new().expect("creating a folder")));
}

impl Scenario for Files {
    const CAST: Cast = Cast::Tasks;

    async fn task_step(&self, actor: &mut Actor) {
        let path = self.0.path().join(actor.index.to_string());
        let text = actor.rng.u64(..).to_string();
        fs::write(&path, &text).await.unwrap();
        if let Some(read) = actor.may_cancel(fs::read_to_string(&path)).await {
            assert_eq!(read.unwrap(), text);
        }
        let mut entries = fs::read_dir(self.0.path()).await.unwrap();
        loop {
            if let Some(entry) = actor.may_cancel(entries.next_entry()).await
                && entry.unwrap().expect("the file is listed").path() == path
            {
                break;
            }
        }
        fs::remove_file(&path).await.unwrap();
    }

    fn audit(self, _: &Stage) {
        assert_eq!(std::fs::read_dir(self.0.path()).unwrap().count(), 0);
    }
}

/// Threads hand tasks to a runtime that has nothing else to do, and so is warm or falling asleep.
/// Some of the tasks then wait for a timer, or for a byte from their thread.
struct WakeRuntime {
    runtime: Handle,
    ran: Arc<Count>,
}

pub fn wake_runtime(stage: &mut Stage) {
    stage.play(WakeRuntime {
        runtime: stage.runtime.handle().clone(),
        ran: Arc::default(),
    });
}

impl Scenario for WakeRuntime {
    const CAST: Cast = Cast::Threads;

    fn thread_step(&self, actor: &mut Actor) {
        let (ran, sleeps) = (self.ran.clone(), actor.one_in(100));
        let sockets = actor.one_in(8).then(|| UnixStream::pair().unwrap());
        let (near, far) = sockets.unzip();
        let task = self.runtime.spawn(async move {
            if sleeps {
                tokio::time::sleep(Duration::from_micros(100)).await;
            }
            if let Some(far) = far {
                far.set_nonblocking(true).unwrap();
                let far = tokio::net::UnixStream::from_std(far).unwrap();
                far.readable().await.unwrap();
            }
            ran.add(1);
        });
        if let Some(mut near) = near {
            actor.dawdle();
            near.write_all(&[1]).unwrap();
        }
        spinpark::block_on(task).unwrap();
    }

    fn audit(self, stage: &Stage) {
        assert_eq!(self.ran.get(), stage.steps * stage.actors);
    }
}
