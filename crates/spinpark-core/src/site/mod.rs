//! Call sites: each line of code that has waited, with its limits and its counters.

mod backoff;
mod counters;
mod label;
mod table;

use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

pub(crate) use backoff::{Backoff, is_in_window};
pub(crate) use counters::Sample;
pub use counters::{Stats, Tally};
pub use label::Label;
pub use table::{MAX_SITES, sites};
pub(crate) use table::{TABLE_SIZE, site_of};

use crate::budget::{self, Terms};
use crate::{Class, Kind, Mode, Reason, Suspension, control};

/// Who waits: a kind of wait at a line of the user's code. Making one costs nothing; its [`Site`]
/// is looked up only when it has to wait.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// The primitive and operation.
    pub kind: Kind,
    /// The user's line.
    pub location: &'static Location<'static>,
}

impl Caller {
    /// The first caller up the stack that is not `#[track_caller]`.
    #[inline]
    #[track_caller]
    pub const fn here(kind: Kind) -> Caller {
        Caller {
            kind,
            location: Location::caller(),
        }
    }

    /// This caller's site, which is added to the table if it is new.
    #[inline]
    pub fn site(self) -> &'static Site {
        site_of(self)
    }
}

/// What the config says about one site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    /// A pinned budget.
    pub spin: Option<Duration>,
    /// A mode of its own.
    pub mode: Option<Mode>,
}

/// An optional duration of at most [`control::LONGEST_SPIN`], with `None` as zero bits.
struct AtomicBudget(AtomicU32);

impl AtomicBudget {
    #[inline]
    fn get(&self) -> Option<Duration> {
        self.0
            .load(Relaxed)
            .checked_sub(1)
            .map(|nanos| Duration::from_nanos(nanos.into()))
    }

    fn set(&self, budget: Option<Duration>) {
        let packed = budget.map_or(0, |budget| {
            budget.min(control::LONGEST_SPIN).as_nanos() as u32 + 1
        });
        store_if_changed(&self.0, packed);
    }
}

/// Leaves the line in the other cores' caches when there is no news.
#[inline]
pub(crate) fn store_if_changed(word: &AtomicU32, value: u32) {
    if word.load(Relaxed) != value {
        word.store(value, Relaxed);
    }
}

/// One line of code that has waited.
///
/// All of it steers speed and never results, so accesses are `Relaxed` and may race. The table
/// publishes `location` and `kind`, which then stay fixed.
#[repr(align(64))]
pub struct Site {
    /// Null for an overflow site.
    location: AtomicPtr<Location<'static>>,
    kind: AtomicU8,
    listed: AtomicBool,
    wasteful: AtomicBool,
    mode: AtomicU8,
    pin: AtomicBudget,
    tuned: AtomicBudget,
    /// One bit for each shard of the counters that this site has written.
    shards: AtomicU32,
    /// How many yields a lock's waiter lets pass before its first look.
    pub(crate) first_gap: AtomicU32,
    pub(crate) backoff: Backoff,
    /// The same for yields to the OS.
    pub(crate) yield_backoff: Backoff,
}

impl Site {
    /// All zero, so that the table takes no room in the binary and no memory until it is used.
    const fn unused() -> Site {
        Site {
            location: AtomicPtr::new(std::ptr::null_mut()),
            kind: AtomicU8::new(0),
            listed: AtomicBool::new(false),
            wasteful: AtomicBool::new(false),
            mode: AtomicU8::new(0),
            pin: AtomicBudget(AtomicU32::new(0)),
            tuned: AtomicBudget(AtomicU32::new(0)),
            shards: AtomicU32::new(0),
            first_gap: AtomicU32::new(0),
            backoff: Backoff::new(),
            yield_backoff: Backoff::new(),
        }
    }

    /// The line, unless this is the overflow site of its kind.
    #[inline]
    pub fn location(&self) -> Option<&'static Location<'static>> {
        // SAFETY: the table stores only pointers made from `&'static Location`.
        unsafe { self.location.load(Relaxed).as_ref() }
    }

    /// The `site` label. Two sites share one if their paths shorten to the same text.
    pub fn label(&self) -> Label {
        Label(self.location())
    }

    /// The primitive and operation.
    #[inline]
    pub fn kind(&self) -> Kind {
        Kind::ALL[usize::from(self.kind.load(Relaxed))]
    }

    /// What the config says about this site.
    #[inline]
    pub fn rule(&self) -> Rule {
        Rule {
            spin: self.pin.get(),
            mode: Mode::unpack(self.mode.load(Relaxed)),
        }
    }

    /// Applies what the config says about this site.
    pub fn set_rule(&self, rule: Rule) {
        if self.rule() != rule {
            self.pin.set(rule.spin);
            self.mode.store(Mode::pack(rule.mode), Relaxed);
        }
    }

    /// The budget that the tuner chose, if it has.
    pub fn tuned(&self) -> Option<Duration> {
        self.tuned.get()
    }

    /// Sets the tuner's choice of budget. With `None` the site spins for about the cost of a park.
    pub fn set_tuned(&self, budget: Option<Duration>) {
        self.tuned.set(budget);
    }

    /// Stops this site's spinning because it wastes too much, or allows it again.
    pub fn set_wasteful(&self, wasteful: bool) {
        self.wasteful.store(wasteful, Relaxed);
    }

    /// What the budget rule needs to know about this site, with the mode in force here.
    #[inline]
    pub fn terms(&self) -> Terms {
        Terms {
            park_cost: control::park_cost(),
            max_spin: control::max_spin(),
            mode: control::mode_with(self.rule().mode),
        }
    }

    /// The pin or the tuned budget, within the limit. Whether it applies is for [`Site::reason`].
    #[inline]
    pub fn threshold(&self) -> Duration {
        let terms = self.terms();
        let chosen = self.pin.get().or(self.tuned.get());
        chosen.map_or_else(
            || budget::untuned(&terms),
            |budget| budget.min(terms.max_spin),
        )
    }

    /// How long a wait may spin, if at all, while the process is throttled. Only a hand-off that the
    /// tuner has seen to be short can save CPU by spinning: a lock's holder does as well when left alone.
    pub(crate) fn frugal_threshold(&self) -> Option<Duration> {
        let may_save = self.kind().class() != Class::Lock && !self.wasteful.load(Relaxed);
        let budget = self.tuned.get()?.min(self.threshold());
        (may_save && !budget.is_zero()).then(|| budget.min(control::park_cost()))
    }

    /// What decides how long this site spins at the moment.
    #[inline]
    pub fn reason(&self) -> Reason {
        let rule = self.rule();
        if control::mode_with(rule.mode) == Mode::Off {
            Reason::Off
        } else if let Some(suspension) = control::suspension() {
            Reason::Suspended(suspension)
        } else if self.wasteful.load(Relaxed) {
            Reason::Suspended(Suspension::Wasteful)
        } else if rule.spin.is_some() {
            Reason::Pinned
        } else {
            Reason::Learned
        }
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.kind(), self.label())
    }
}
