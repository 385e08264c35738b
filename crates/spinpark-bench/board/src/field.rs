//! Who competes: the entrants for each primitive, and the settings that spinpark runs under.

use std::any::Any;

use serde::{Deserialize, Serialize};

use crate::round::Round;
use crate::row::{Primitive, Row};

/// The name of the entrant that is judged.
pub(crate) const SPINPARK: &str = "spinpark";
/// The name of the C# program.
pub(crate) const DOTNET: &str = "dotnet";

/// A workload, instantiated for one entrant's types.
pub type Workload = fn(&'static Round);

/// Puts spinpark into a [`Setting`]. The setting lasts while the returned value lives.
pub type Apply = fn(Setting) -> anyhow::Result<Box<dyn Any>>;

/// How spinpark is set up in an entrant's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    /// The default mode, with the tuner running.
    Tuned,
    /// The default mode, with no tuner.
    Untuned,
    /// Mode `off`: every wait parks at once.
    Off,
    /// Every site's budget pinned to this many microseconds.
    Fixed(u32),
}

impl Setting {
    const ALL: [Self; 7] = [
        Self::Tuned,
        Self::Untuned,
        Self::Off,
        Self::Fixed(1),
        Self::Fixed(5),
        Self::Fixed(15),
        Self::Fixed(50),
    ];

    fn name(self) -> String {
        match self {
            Self::Tuned => SPINPARK.to_owned(),
            Self::Untuned => "untuned".to_owned(),
            Self::Off => "off".to_owned(),
            Self::Fixed(micros) => format!("fixed-{micros}us"),
        }
    }
}

/// An entrant's part in the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// A Rust library that does the same job; the best one sets the bar.
    Peer,
    /// Shown for comparison, and a bar only where a goal names it.
    Reference,
    Spinpark(Setting),
}

#[derive(Clone, Debug)]
pub(crate) struct Entrant {
    pub name: String,
    pub role: Role,
    pub primitive: Primitive,
    /// `None` for the C# program.
    pub workload: Option<Workload>,
    /// Whether it runs a given row of its primitive.
    pub enters: fn(&Row) -> bool,
}

/// Every entrant of every row.
pub struct Field {
    pub(crate) entrants: Vec<Entrant>,
    pub(crate) apply: Apply,
}

impl Field {
    /// A field of the peers, to which the caller adds spinpark.
    pub fn of_peers(apply: Apply) -> Self {
        let mut field = Self {
            entrants: Vec::new(),
            apply,
        };
        crate::peers::enter(&mut field);
        crate::limit::enter(&mut field);
        field
    }

    /// Enters a library that spinpark has to beat.
    pub fn peer(&mut self, primitive: Primitive, name: &str, workload: Workload) {
        self.entrants.push(Entrant {
            name: name.to_owned(),
            role: Role::Peer,
            primitive,
            workload: Some(workload),
            enters: |_| true,
        });
    }

    /// Enters spinpark, once for each [`Setting`].
    pub fn spinpark(&mut self, primitive: Primitive, workload: Workload) {
        self.entrants.extend(Setting::ALL.map(|setting| Entrant {
            name: setting.name(),
            role: Role::Spinpark(setting),
            primitive,
            workload: Some(workload),
            enters: match setting {
                Setting::Tuned => |_| true,
                _ => |row| row.heeds_settings(),
            },
        }));
    }

    pub(crate) fn reference(
        &mut self,
        primitive: Primitive,
        name: &str,
        workload: Option<Workload>,
        enters: fn(&Row) -> bool,
    ) {
        self.entrants.push(Entrant {
            name: name.to_owned(),
            role: Role::Reference,
            primitive,
            workload,
            enters,
        });
    }

    pub(crate) fn entrants_of(&self, row: &Row) -> impl Iterator<Item = &Entrant> {
        self.entrants
            .iter()
            .filter(|entrant| entrant.primitive == row.load.primitive && (entrant.enters)(row))
    }
}

impl Entrant {
    /// Whether `--entrants` picks this one by `word`: its name, or that of its group.
    pub fn answers_to(&self, word: &str) -> bool {
        match word {
            "all" => true,
            "peers" => !matches!(self.role, Role::Spinpark(_)),
            "fixed" => matches!(self.role, Role::Spinpark(Setting::Fixed(_))),
            name => name == self.name,
        }
    }
}
