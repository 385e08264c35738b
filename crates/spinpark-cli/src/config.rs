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
    /// Validate a config file, and print its settings in canonical form
    #[command(after_help = EXAMPLE)]
    Check {
        /// The config file
        file: PathBuf,
    },
}

/// Runs the command.
pub fn run(Command::Check { file }: &Command) -> Result<()> {
    text::print(Config::load(file)?)
}
