//! A tokio runtime that is woken from outside: by a thread's request, a socket, or new tasks.

use std::sync::mpsc;
use std::time::Instant;

use tokio::runtime::{Builder, Runtime};

use crate::round::{Round, Task};
use crate::row::Shape;

/// A way to build a runtime, and a channel between its tasks and plain threads.
pub trait Service: 'static {
    /// The sending end.
    type Tx: Send;
    /// The receiving end.
    type Rx: Send;
    /// Builds the runtime.
    fn build(builder: &mut Builder) -> std::io::Result<Runtime>;
    /// A channel with room for one message.
    fn channel() -> (Self::Tx, Self::Rx);
    /// Sends into an empty channel.
    fn send(tx: &Self::Tx, message: u64);
    /// Receives on a thread.
    fn recv(rx: &mut Self::Rx) -> Option<u64>;
    /// Receives in a task.
    fn recv_async(rx: &mut Self::Rx) -> impl Future<Output = Option<u64>> + Send;
}

/// Runs one round.
pub fn run<S: Service>(round: &'static Round) {
    let runtime = round.runtime(S::build);
    match round.load().shape {
        Shape::Echo | Shape::EchoAtRate => super::tcp::echo(round, &runtime),
        Shape::BurstFromThread | Shape::BurstFromTask => burst(round, &runtime),
        _ => ask::<S>(round, &runtime),
    }
}

/// A thread sends a request to a task, and waits for the reply.
fn ask<S: Service>(round: &'static Round, runtime: &Runtime) {
    let (request_tx, mut request_rx) = S::channel();
    let (reply_tx, reply_rx) = S::channel();
    let server: Task = Box::pin(async move {
        let mut hold = round.hold(0);
        while let Some(request) = S::recv_async(&mut request_rx).await {
            hold.spend();
            S::send(&reply_tx, request);
        }
    });
    runtime.spawn(server);
    round.on_threads([(request_tx, reply_rx)], |_, (request_tx, mut reply_rx)| {
        let (mut gap, mut lap) = (round.gap(0), round.meter.lap());
        let mut request = 0;
        while lap.next() {
            gap.spend();
            request += 1;
            let start = lap.start();
            S::send(&request_tx, request);
            assert_eq!(
                S::recv(&mut reply_rx),
                Some(request),
                "the reply is not the request's"
            );
            lap.stop(start);
        }
        lap.finish()
    });
}

/// Just after a worker has run a task, several are spawned at once, by a thread or by one more
/// task. The wait lasts until the last of them ends.
fn burst(round: &'static Round, runtime: &Runtime) {
    let tasks = round.load().width;
    round.on_threads([()], |_, ()| {
        let (mut hold, mut gap, mut lap) = (round.hold(0), round.gap(0), round.meter.lap());
        let (ended_tx, ended_rx) = mpsc::channel();
        while lap.next() {
            gap.spend();
            let mut task = || -> Task {
                let (job, ended) = (hold.job(0), ended_tx.clone());
                Box::pin(async move {
                    job();
                    ended.send(Instant::now()).expect("the burst is awaited");
                })
            };
            let burst: Vec<Task> = (0..tasks).map(|_| task()).collect();
            let handle = runtime.handle().clone();
            let spawn_all = move || burst.into_iter().for_each(|task| drop(handle.spawn(task)));

            let warming = runtime.spawn(Box::pin(async {}) as Task);
            while !warming.is_finished() {
                std::thread::yield_now();
            }
            let start = Instant::now();
            if round.load().shape == Shape::BurstFromTask {
                runtime.spawn(Box::pin(async move { spawn_all() }) as Task);
            } else {
                spawn_all();
            }
            let end = ended_rx
                .iter()
                .take(tasks)
                .max()
                .expect("a burst has tasks");
            lap.waited(end - start);
        }
        lap.finish()
    });
}
