//! `sched_yield`, for as long as it pays.
//!
//! Among more threads than CPUs that all wait for each other, a yield is the cheapest way to run the
//! next one. Beside a thread that just computes, it gives away a whole time slice, and before a long
//! wait it is only more spinning. Only trying tells these apart, so two records are kept. Each site
//! has a back-off for its yields, as for its spins. And each call is timed: a slow one, unless the
//! thread's quick ones have paid for it, bans the call for the whole process for a while.
//! Time in which the waiter's rivals kept the primitive busy counts as a loss in neither record.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Condition, Wait, leaves_time_for};
use crate::{Reason, Site, Suspension, control, sys};

/// About the CPU time of a yield that switches threads. Its own duration does not tell, since that
/// includes the others' turns.
const COST_NANOS: u64 = 1_000;

/// A wait that lasts this many times as long as a park has little to gain from avoiding one.
const REACH: u64 = 8;

/// A yield that takes longer than this has handed over a time slice.
const SLOW_NANOS: u64 = 500_000;

/// A wait with less time left than this does not yield, since it could miss its deadline.
const TIME_SLICE: Duration = Duration::from_millis(4);

/// What a quick yield is taken to have saved, and the most that a thread can save up.
const SAVING_NANOS: u64 = 2_000;
const MAX_CREDIT_NANOS: u64 = 8_000_000;

/// A thread with this much credit shows that the last ban's cause has gone.
const PARDON_NANOS: u64 = MAX_CREDIT_NANOS / 4;

/// The first ban is this many times as long as the loss.
const FIRST_BAN_FACTOR: u64 = 32;
const LONGEST_BAN_NANOS: u64 = 10_000_000_000;

/// How often a thread that never sleeps lets others have its CPU: a fraction of a wake-up's latency.
const COURTESY_NANOS: u64 = 5_000;

static BANNED_UNTIL: AtomicU64 = AtomicU64::new(0);
static BAN_LENGTH: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static CREDIT: Cell<u64> = const { Cell::new(0) };
    static NEXT_COURTESY: Cell<u64> = const { Cell::new(0) };
}

/// Whether it is time for this thread to share its CPU again. Saying so starts the next period.
#[inline]
pub(super) fn courtesy_is_due(now: u64) -> bool {
    let is_due = now >= NEXT_COURTESY.get() && !cfg!(spinpark_loom);
    if is_due {
        NEXT_COURTESY.set(now + COURTESY_NANOS);
    }
    is_due
}

/// Yields and attempts by turns, once spinning is over, for as long as that is cheaper than a park.
#[inline(never)]
pub(super) fn yield_on<C: Condition>(
    wait: &mut Wait,
    condition: &mut C,
    deadline: Option<Instant>,
) -> Option<C::Output> {
    let site = wait.site();
    if condition.os_yields() == 0 || cfg!(spinpark_loom) {
        return None;
    }
    let price = park_price(site);
    let unspun = (control::max_spin().as_nanos() as u64).saturating_sub(wait.nanos_into_round());
    let allowed = price.min(unspun) / COST_NANOS;
    if allowed == 0 {
        return None;
    }
    if !site.yield_backoff.allows_spinning() {
        wait.withhold_yields();
        return None;
    }
    wait.give_up_spinning();
    wait.catch_up();
    if wait.is_lone() {
        return None;
    }
    let (mut yields, mut output) = (0, None);
    let start = wait.elapsed().as_nanos() as u64;
    let end = start + reach();
    let in_reach = |wait: &Wait| wait.elapsed().as_nanos() as u64 <= end;
    let served = condition.rivals_served();
    let well_spent = |condition: &C| {
        let served = condition.rivals_served().wrapping_sub(served);
        served.saturating_mul(SAVING_NANOS)
    };
    while output.is_none()
        && yields < allowed.min(condition.os_yields().into())
        && in_reach(wait)
        && leaves_time_for(TIME_SLICE, deadline)
        && wait.os_yield_now(|| well_spent(condition))
    {
        yields += 1;
        output = condition.attempt();
    }
    let (took, well_spent) = (
        wait.elapsed().as_nanos() as u64 - start,
        well_spent(condition),
    );
    if took > yields * COST_NANOS {
        wait.note_shared_cpu();
    }
    if took > reach().saturating_add(well_spent) {
        // The signal may have come long ago, and would have woken a sleeper at once.
        site.yield_backoff.failed(price, price);
    } else if output.is_some() || well_spent > reach() {
        site.yield_backoff.succeeded(yields * COST_NANOS, || price);
    } else if yields > 0 {
        site.yield_backoff.failed(yields * COST_NANOS, price);
    }
    output
}

/// What a sleeping round trip costs at `site`; zero where it must not yield instead.
#[inline]
fn park_price(site: &Site) -> u64 {
    match site.reason() {
        _ if site.rule().spin.is_some() => 0,
        // A process's own yielding threads make it look crowded.
        Reason::Learned | Reason::Suspended(Suspension::Crowded) => {
            site.terms().park_price().as_nanos() as u64
        }
        // With no other CPU to rouse, a park costs little more than the switch itself.
        Reason::Suspended(Suspension::OneCpu) => COST_NANOS * 7 / 4,
        Reason::Pinned | Reason::Off | Reason::Suspended(_) => 0,
    }
}

/// The longest wait for which yielding is worth a try.
#[inline]
pub(super) fn reach() -> u64 {
    REACH * control::park_cost().as_nanos() as u64
}

/// Yields unless that is banned. The clock reads `start`; the result is its reading afterwards.
/// `well_spent` says how much of a slow yield's time was not lost.
///
/// It is inlined because, after a switch of threads, the CPU mispredicts each return.
#[inline(always)]
pub(super) fn if_it_pays(start: u64, well_spent: impl FnOnce() -> u64) -> Option<u64> {
    let banned_until = BANNED_UNTIL.load(Relaxed);
    if start < banned_until {
        return None;
    }
    std::thread::yield_now();
    let end = sys::now();
    let mut took = end.saturating_sub(start);
    if took > SLOW_NANOS {
        took = took.saturating_sub(well_spent());
    }
    let balance = settle(CREDIT.get(), took);
    CREDIT.set(balance.unwrap_or(0));
    let last_ban = BAN_LENGTH.load(Relaxed);
    match balance {
        Ok(credit) if credit >= PARDON_NANOS && last_ban != 0 => BAN_LENGTH.store(0, Relaxed),
        // Of several threads that lost the same slice, only the first sets the ban.
        Err(loss) if BANNED_UNTIL.load(Relaxed) == banned_until => {
            let length = next_ban(last_ban, start - banned_until, loss);
            BAN_LENGTH.store(length, Relaxed);
            BANNED_UNTIL.store(end + length, Relaxed);
        }
        _ => {}
    }
    Some(end)
}

/// A thread's credit after a yield that `took` so long, or the loss that it does not cover.
#[inline]
fn settle(credit: u64, took: u64) -> Result<u64, u64> {
    if took <= SLOW_NANOS {
        Ok(MAX_CREDIT_NANOS.min(credit + SAVING_NANOS))
    } else {
        credit.checked_sub(took).ok_or_else(|| took - credit)
    }
}

/// How long to ban after a `loss`, `free_for` after the `last` ban ended.
fn next_ban(last: u64, free_for: u64, loss: u64) -> u64 {
    let first = loss.saturating_mul(FIRST_BAN_FACTOR);
    let relapse = free_for < LONGEST_BAN_NANOS;
    if relapse { first.max(last * 4) } else { first }.min(LONGEST_BAN_NANOS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::queue::{Key, Queue};
    use crate::{Arm, Caller, Kind, Mode, Place, Rule, deadline_after};

    const SLICE: u64 = 3_000_000;

    #[test]
    fn bans_grow_while_each_probe_is_slow_and_start_over_after_a_good_spell() {
        let first = next_ban(0, u64::MAX, SLICE);
        assert_eq!(first, SLICE * FIRST_BAN_FACTOR);
        assert_eq!(next_ban(first, 1_000, SLICE), first * 4);
        assert_eq!(
            (0..20).fold(first, |last, _| next_ban(last, 0, SLICE)),
            LONGEST_BAN_NANOS
        );
        assert_eq!(next_ban(LONGEST_BAN_NANOS, LONGEST_BAN_NANOS, SLICE), first);
    }

    #[test]
    fn a_long_run_of_quick_yields_pays_for_a_hiccup_but_not_for_a_crowd() {
        assert_eq!(settle(0, SLICE), Err(SLICE));
        let run = |credit: u64, took: u64, calls: u32| {
            (0..calls).try_fold(credit, |credit, _| settle(credit, took))
        };
        let credit = run(0, 2_000, 1_000_000).unwrap();
        assert!(run(credit, SLICE, 1).is_ok());
        assert!(run(credit, SLICE, 3).is_err());
    }

    #[test]
    fn a_site_whose_waits_are_long_stops_yielding() {
        /// Counts its attempts.
        struct Never(u32);
        impl Condition for Never {
            type Output = ();
            fn key(&self) -> Key {
                Key::of(&self.0)
            }
            fn attempt(&mut self) -> Option<()> {
                self.0 += 1;
                None
            }
            fn arm(&mut self, _: &mut Queue) -> Arm<()> {
                Arm::Wait(Place::default())
            }
            fn os_yields(&self) -> u32 {
                u32::MAX
            }
        }
        const WAITS: u32 = 100;
        let (caller, mut never) = (Caller::here(Kind::EventWait), Never(0));
        caller.site().set_tuned(Some(Duration::ZERO));
        for _ in 0..WAITS {
            crate::wait(&mut never, caller, deadline_after(2 * TIME_SLICE));
        }
        let yields = never.0 - WAITS;
        assert!(yields < WAITS, "{yields} yields");
    }

    #[test]
    fn a_site_that_is_pinned_or_off_does_not_yield() {
        let site = Caller::here(Kind::BarrierWait).site();
        for (spin, mode) in [
            (Some(Duration::from_micros(5)), None),
            (None, Some(Mode::Off)),
        ] {
            site.set_rule(Rule { spin, mode });
            assert_eq!(park_price(site), 0);
        }
    }
}
