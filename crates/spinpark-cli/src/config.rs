//! `spinpark config`.

use std::path::PathBuf;

use anyhow::Result;
use spinpark_tuner::config::Config;

use crate::text;

const EXAMPLE: &str = "Example:\n  spinpark config check config/spinpark.toml";

/// Work with config files
#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLE)]
pub enum Command {
    /// Validate a config file, print its settings, and warn of rules that cannot work
    #[command(after_help = EXAMPLE)]
    Check {
        /// The config file
        file: PathBuf,
    },
}

/// Runs the command.
pub fn run(Command::Check { file }: &Command) -> Result<()> {
    let config = Config::load(file)?;
    for warning in config.warnings() {
        text::warn(&format!("{}: {warning}", file.display()));
    }
    text::print(config)
}
