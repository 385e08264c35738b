//! An entrant's process: runs the rounds that the driver orders.

use anyhow::Context;
use nix::sys::{prctl, signal::Signal};

use super::process::Reply;
use crate::field::{Field, Role};
use crate::round::Round;
use crate::row::Row;

pub(crate) fn serve(field: &Field, row: &Row, name: &str) -> anyhow::Result<()> {
    let entrant = field
        .entrants_of(row)
        .find(|entrant| entrant.name == name)
        .context("no such entrant")?;
    let workload = entrant.workload.context("not a Rust entrant")?;
    // A hung entrant must not outlive a driver that was killed.
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    // By default every sleep may last 50 µs longer than was asked, which is more than some gaps.
    prctl::set_timerslack(1)?;
    // The other threads would wait for ever for one that panicked.
    std::panic::set_hook(Box::new(|panic| {
        reply(&Reply::Panic(panic.to_string().replace('\n', " ")));
        std::process::exit(101);
    }));

    let mut lines = std::io::stdin().lines();
    lines.next().transpose()?;
    let _setting = match entrant.role {
        Role::Spinpark(setting) if row.heeds_settings() => Some((field.apply)(setting)?),
        _ => None,
    };
    reply(&Reply::Ready);
    for line in lines {
        let round = Round::leak(serde_json::from_str(&line?)?);
        workload(round);
        reply(&Reply::Sample(round.meter.sample()));
    }
    Ok(())
}

fn reply(reply: &Reply) {
    println!(
        "{}",
        serde_json::to_string(reply).expect("a reply is plain data")
    );
}
