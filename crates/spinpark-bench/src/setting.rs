//! Sets spinpark up in an entrant's process.

use std::any::Any;
use std::sync::OnceLock;
use std::time::Duration;

use spinpark_board::field::Setting;
use spinpark_core::{Mode, Rule, control};

pub fn apply(setting: Setting) -> anyhow::Result<Box<dyn Any>> {
    /// A site hook is a plain function, so it finds its budget here.
    static PIN: OnceLock<Duration> = OnceLock::new();
    match setting {
        Setting::Tuned => return Ok(Box::new(spinpark::Tuner::builder().start()?)),
        Setting::Untuned => {}
        Setting::Off => anyhow::ensure!(
            control::mode() == Mode::Off,
            "the driver did not set SPINPARK_MODE"
        ),
        Setting::Fixed(micros) => {
            PIN.get_or_init(|| Duration::from_micros(micros.into()));
            control::set_site_hook(|site| {
                site.set_rule(Rule {
                    spin: PIN.get().copied(),
                    mode: None,
                })
            });
        }
    }
    Ok(Box::new(()))
}
