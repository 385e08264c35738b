//! `spinpark top`: a service's sites by time lost.

mod report;
mod view;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};

use crate::scrape::{Scrape, Source};
use crate::{http, text};
use report::Report;
use view::View;

/// The longest that a finished scrape waits to be drawn.
const POLL: Duration = Duration::from_millis(100);

/// Watch a service's sites by time lost, lock waits first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spinpark top http://127.0.0.1:9464/metrics")]
pub struct Args {
    /// The service's metrics URL, or a saved scrape
    #[arg(value_name = "URL|FILE")]
    source: PathBuf,
    /// Print one plain table and exit, as happens anyway for a file or into a pipe
    #[arg(long)]
    once: bool,
    /// Print that table as JSON
    #[arg(long)]
    json: bool,
    /// The time between scrapes, over which rates are taken
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = text::parse_duration)]
    interval: Duration,
    #[command(flatten)]
    http: http::Options,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    let source = Source::new(&args.source, &args.http)?;
    let name = source.name();
    let mut watch = Watch::start(source, args.interval)?;
    let report = match watch.source {
        Source::File(_) => Report::new(watch.last),
        _ if args.once || args.json || !io::stdout().is_terminal() => watch.next()?,
        _ => return show_live(watch),
    };
    ensure!(!report.sites.is_empty(), "{name}: no site has waited yet");
    text::print_report(&report, args.json)
}

/// Successive scrapes of one service.
struct Watch {
    source: Source,
    interval: Duration,
    last: Scrape,
    last_at: Instant,
}

impl Watch {
    fn start(source: Source, interval: Duration) -> Result<Self> {
        Ok(Self {
            last: source.read()?,
            last_at: Instant::now(),
            source,
            interval,
        })
    }

    /// Waits an interval, and reports what has happened since the last good scrape or a restart.
    fn next(&mut self) -> Result<Report> {
        thread::sleep(self.interval);
        let scrape = self.source.read()?;
        let mut shown = scrape.clone();
        if scrape.continues(&self.last) {
            shown = scrape.since(&self.last);
            // The service's clock is blind to network delay; ours serves if that one stands still.
            let elapsed = shown.uptime.filter(|&seconds| seconds > 0.0);
            shown.uptime = elapsed.or(Some(self.last_at.elapsed().as_secs_f64()));
        }
        (self.last, self.last_at) = (scrape, Instant::now());
        Ok(Report::new(shown))
    }
}

fn show_live(mut watch: Watch) -> Result<()> {
    let view = View::new(&watch.source.name(), Report::new(watch.last.clone()));
    // Scraping has its own thread so that keys work while a server is slow.
    let (sender, reports) = mpsc::sync_channel(1);
    thread::spawn(move || while sender.send(watch.next()).is_ok() {});

    let result = ratatui::try_init()
        .context("cannot use this terminal; try --once")
        .and_then(|terminal| interact(terminal, view, &reports));
    ratatui::restore();
    result
}

fn interact(
    mut terminal: DefaultTerminal,
    mut view: View,
    reports: &Receiver<Result<Report>>,
) -> Result<()> {
    loop {
        terminal.draw(|frame| view.draw(frame))?;
        loop {
            if let Ok(report) = reports.try_recv() {
                view.update(report);
                break;
            }
            if event::poll(POLL)? {
                if let Event::Key(key) = event::read()?
                    && view.press(key).is_break()
                {
                    return Ok(());
                }
                break;
            }
        }
    }
}
