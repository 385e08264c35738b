//! The load generator: a thread for each connection.
//!
//! At a fixed rate, requests fall due at random times whatever the service does, and each is timed
//! from when it was due. So a stall counts against every request that it delays.

mod client;

use std::num::{NonZeroU8, NonZeroU32};
use std::thread;
use std::time::{Duration, Instant};

pub use client::Client;

use crate::server::Service;

/// What to send.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The service that listens.
    pub service: Service,
    /// Requests a second, over all connections. Without it, each follows its connection's last reply.
    pub rate: Option<NonZeroU32>,
    /// How many connections share the requests.
    pub connections: NonZeroU8,
    /// For how long requests fall due.
    pub length: Duration,
}

/// What a run measured.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Sorted.
    latencies: Vec<Duration>,
}

impl Report {
    /// How many requests were answered.
    pub fn requests(&self) -> usize {
        self.latencies.len()
    }

    /// The latency that `percent` of the requests stayed within, if there were any.
    pub fn percentile(&self, percent: usize) -> Option<Duration> {
        let rank = (self.requests() * percent).div_ceil(100);
        self.latencies.get(rank.saturating_sub(1)).copied()
    }
}

/// Stores the notes that the load reads. Call it once before [`run`].
pub fn prepare(service: Service, port: u16) -> anyhow::Result<()> {
    Client::connect(port)?.prepare(service)
}

/// Sends the load to a port on loopback. It ends on time even if the service cannot keep up, and
/// fails at a wrong answer.
pub fn run(plan: Plan, port: u16) -> anyhow::Result<Report> {
    let clients = (0..plan.connections.get()).map(|_| Client::connect(port));
    let clients: Vec<Client> = clients.collect::<anyhow::Result<_>>()?;
    let start = Instant::now();
    let threads: Vec<_> = (clients.into_iter())
        .map(|client| thread::spawn(move || drive(client, plan, start)))
        .collect();
    let mut report = Report::default();
    for thread in threads {
        let latencies = thread.join().expect("a client does not panic")?;
        report.latencies.extend(latencies);
    }
    report.latencies.sort_unstable();
    Ok(report)
}

fn drive(mut client: Client, plan: Plan, start: Instant) -> anyhow::Result<Vec<Duration>> {
    // By default a sleep may end 50 µs late, which would count as the service's latency.
    #[cfg(target_os = "linux")]
    rustix::thread::set_current_timer_slack(Some(std::num::NonZeroU64::MIN))?;
    let (mut latencies, mut due) = (Vec::new(), Duration::ZERO);
    loop {
        let now = start.elapsed();
        due = plan.rate.map_or(now, |rate| {
            let mean_gap = f64::from(plan.connections.get()) / f64::from(rate.get());
            due + Duration::from_secs_f64(mean_gap * -(1.0 - fastrand::f64()).ln())
        });
        if due.max(now) >= plan.length {
            return Ok(latencies);
        }
        thread::sleep(due.saturating_sub(now));
        client.ask(plan.service)?;
        latencies.push(start.elapsed().saturating_sub(due));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_nearest_rank() {
        let latencies = (1..=200).map(Duration::from_micros).collect();
        let report = Report { latencies };
        let micros =
            [0, 50, 99, 100].map(|percent| report.percentile(percent).unwrap().as_micros());
        assert_eq!(micros, [1, 100, 198, 200]);
        assert_eq!(Report::default().percentile(50), None);
    }
}
