//! Who gets a budget on a host that is short of CPU.
#![cfg(all(target_os = "linux", not(spinpark_loom), not(spinpark_portable)))]

use std::time::Duration;

use rustix::process::getpid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use spinpark_core::{Caller, Kind, Mode, Rule, Suspension, Wait, control};
use spinpark_testkit::{eventually, guarded};

const PARK: Duration = Duration::from_micros(40);

/// The settings are the process's own, so the parts run in turn.
#[test]
fn budgets_follow_the_host() {
    guarded(|| {
        control::set_park_cost(PARK);
        narrowing_is_guessed_once_unless_confirmed();
        control::set_usable_cpus(Some(2));
        control::set_suspension(Some(Suspension::Throttled));
        only_short_hand_offs_spin_when_throttled();
        a_throttled_spin_has_to_save_cpu();
    });
}

fn budget(caller: Caller) -> Duration {
    Wait::begin(caller).budget_left()
}

fn narrowing_is_guessed_once_unless_confirmed() {
    // Three failures stop a fresh site, even if the thread loses its CPU in them.
    let stop = |caller: Caller| {
        control::set_usable_cpus(Some(2));
        for _ in 0..3 {
            let mut wait = Wait::begin(caller);
            while wait.pause(8) {}
            wait.time_out();
        }
        control::suspension()
    };
    let (before, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set(sched_getcpu());
    let confine = |cpus: &CpuSet| {
        for thread in [None, Some(getpid())] {
            sched_setaffinity(thread, cpus).unwrap();
        }
    };
    if before.count() > 1 {
        assert_eq!(stop(Caller::here(Kind::EventWait)), None);
    }
    confine(&one);
    let guessed = Some(Suspension::OneCpu);
    assert_eq!(stop(Caller::here(Kind::EventWait)), guessed);
    assert_eq!(stop(Caller::here(Kind::EventWait)), None);
    control::set_usable_cpus(Some(1));
    assert_eq!(stop(Caller::here(Kind::EventWait)), guessed);
    confine(&before);
}

fn only_short_hand_offs_spin_when_throttled() {
    let (lock, event) = (Caller::here(Kind::MutexLock), Caller::here(Kind::EventWait));
    let site = event.site();
    assert_eq!(budget(event), Duration::ZERO, "its waits are unknown");
    for caller in [lock, event] {
        caller.site().set_tuned(Some(control::DEFAULT_MAX_SPIN));
    }
    assert_eq!([lock, event].map(budget), [Duration::ZERO, PARK]);

    for (spin, mode, expected) in [
        (Some(PARK / 2), None, PARK / 2),
        (Some(Duration::ZERO), None, Duration::ZERO),
        (None, Some(Mode::Off), Duration::ZERO),
        (None, Some(Mode::Latency), PARK),
    ] {
        site.set_rule(Rule { spin, mode });
        assert_eq!(budget(event), expected);
    }
    site.set_wasteful(true);
    assert_eq!(budget(event), Duration::ZERO);
}

fn a_throttled_spin_has_to_save_cpu() {
    let caller = Caller::here(Kind::ChannelRecv);
    caller.site().set_tuned(Some(PARK));
    // Ends a wait after `length`, and says whether it had a budget.
    let succeed = |length: Duration| {
        let mut wait = Wait::begin(caller);
        let had_budget = !wait.budget_left().is_zero();
        while wait.elapsed() < length && wait.pause(1) {}
        wait.finish();
        had_budget
    };
    let brief = Duration::from_nanos(100);
    assert!((0..1_000).all(|_| succeed(brief)));
    assert!(!(0..12).all(|_| succeed(PARK / 2)));
    eventually(|| (0..1_000).all(|_| succeed(brief)));
}
