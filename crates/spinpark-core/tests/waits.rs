//! The wait loop on real threads: what it records, and what wakers may do to it.
#![cfg(not(spinpark_loom))]

mod gate;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use gate::Gate;
use spinpark_core::{Caller, Kind, Mode, Outcome, Reason, Rule, SpinWait, Wait, control};
use spinpark_testkit::{Line, guarded};

fn waker(action: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Action<F>(F);
    impl<F: Fn()> Wake for Action<F> {
        fn wake(self: Arc<Self>) {
            (self.0)();
        }
    }
    Arc::new(Action(action)).into()
}

fn is_ready(future: Pin<&mut impl Future>, waker: &Waker) -> bool {
    future.poll(&mut Context::from_waker(waker)).is_ready()
}

/// A new wait at a site with `rule`, on a host taken to have CPUs to spare.
#[track_caller]
fn wait_under(rule: Rule) -> Wait {
    control::set_usable_cpus(Some(2));
    let caller = Caller::here(Kind::SpinWait);
    caller.site().set_rule(rule);
    Wait::begin(caller)
}

#[test]
fn a_wait_is_visible_while_it_lasts_and_counted_by_outcome() {
    guarded(|| {
        let gate = Gate::default();
        let line = Line::below(1);
        let pass = |deadline: Option<Instant>| gate.pass(deadline);
        thread::scope(|scope| {
            scope.spawn(|| pass(None));
            line.await_parked(Kind::EventWait);
            thread::sleep(Duration::from_millis(2));
            gate.admit(1);
        });
        assert!(!pass(Some(Instant::now())));
        gate.admit(1);
        assert!(pass(None));
        let stats = line.stats(Kind::EventWait);
        assert_eq!(stats.histogram.count(), 3);
        assert_eq!(stats.of(Outcome::TimedOut).waits, 1);
        assert!(stats.of(Outcome::Spun).waits >= 1);
        assert_eq!(gate.unused(), 0);
    });
}

#[test]
fn a_suspended_wait_is_timed_to_its_signal() {
    let gate = Gate::default();
    let line = Line::below(2);
    let start = Instant::now();
    let mut future = pin!(gate.pass_async());
    assert!(!is_ready(future.as_mut(), Waker::noop()));
    gate.admit(1);
    let until_signal = start.elapsed();
    thread::sleep(Duration::from_millis(20));
    assert!(is_ready(future, Waker::noop()));
    let stats = line.stats(Kind::EventWait);
    assert_eq!(stats.of(Outcome::Parked).waits, 1);
    assert!(Duration::from_nanos(stats.wait_nanos) < until_signal + Duration::from_millis(10));
}

#[test]
fn a_pin_is_capped_by_the_limit_and_overruled_by_off() {
    let pinned = |spin: Duration| Rule {
        spin: Some(spin),
        mode: None,
    };
    let five = Duration::from_micros(5);
    assert_eq!(wait_under(pinned(five)).budget_left(), five);
    assert_eq!(
        wait_under(pinned(Duration::MAX)).budget_left(),
        control::max_spin()
    );
    let off = wait_under(Rule {
        spin: Some(five),
        mode: Some(Mode::Off),
    });
    assert_eq!(off.budget_left(), Duration::ZERO);
    assert_eq!(
        (off.site().reason(), off.site().threshold()),
        (Reason::Off, five)
    );
}

#[test]
fn a_site_whose_spins_fail_stops_spinning_unless_it_is_pinned() {
    let spins_in_twenty_waits = |begin: &dyn Fn() -> Wait| {
        let spins = |_: &u32| {
            let mut wait = begin();
            let spins = !wait.budget_left().is_zero();
            wait.spin(|| None::<()>);
            wait.park();
            wait.signalled_at(spinpark_core::sys::now() + 1_000_000);
            wait.finish();
            spins
        };
        (0..20).filter(spins).count()
    };
    assert!((1..=3).contains(&spins_in_twenty_waits(&|| wait_under(Rule::default()))));
    let pinned = Rule {
        spin: Some(Duration::from_micros(20)),
        mode: None,
    };
    assert_eq!(spins_in_twenty_waits(&|| wait_under(pinned)), 20);
}

#[test]
fn a_waker_may_drop_the_next_future_in_line() {
    guarded(|| {
        static GATE: std::sync::LazyLock<Gate> = std::sync::LazyLock::new(Gate::default);
        let second = Arc::new(Mutex::new(Some(Box::pin(GATE.pass_async()))));
        let victim = second.clone();
        let mut first = pin!(GATE.pass_async());
        assert!(!is_ready(
            first.as_mut(),
            &waker(move || drop(victim.lock().unwrap().take()))
        ));
        assert!(!is_ready(
            second.lock().unwrap().as_mut().unwrap().as_mut(),
            Waker::noop()
        ));
        GATE.admit(2);
        assert!(is_ready(first, Waker::noop()));
        assert_eq!(GATE.unused(), 1);
    });
}

#[test]
fn a_waker_that_panics_does_not_keep_the_others_asleep() {
    for panicking in 0..3 {
        let gate = Gate::default();
        let woken = Arc::new(AtomicU32::new(0));
        let mut futures = [(); 3].map(|()| Box::pin(gate.pass_async()));
        for (i, future) in futures.iter_mut().enumerate() {
            let woken = woken.clone();
            let wake = move || {
                woken.fetch_add(1, Relaxed);
                assert_ne!(i, panicking, "this waker panics");
            };
            assert!(!is_ready(future.as_mut(), &waker(wake)));
        }
        assert!(catch_unwind(AssertUnwindSafe(|| gate.admit(3))).is_err());
        assert_eq!(woken.load(Relaxed), 3);
        assert!(
            futures
                .iter_mut()
                .all(|future| is_ready(future.as_mut(), Waker::noop()))
        );
    }
}

#[test]
fn spin_wait_advises_parking_and_then_sleeps() {
    guarded(|| {
        let line = Line::below(1);
        let mut spinner = SpinWait::new();
        while !spinner.should_park() {
            spinner.spin();
        }
        (0..5).for_each(|_| spinner.spin());
        spinner.reset();
        let stats = line.stats(Kind::SpinWait);
        assert_eq!(stats.of(Outcome::Parked).waits, 1);
        assert!(stats.wait_nanos > stats.of(Outcome::Parked).spin_nanos);
        assert_eq!(spinner.rounds(), 0);
    });
}

#[test]
fn spin_wait_sleeps_from_the_chosen_round_and_at_once_when_off() {
    let mut spinner = SpinWait::new().sleep_after(2);
    spinner.spin();
    spinner.spin();
    assert!(spinner.should_park());

    let caller = Caller::here(Kind::SpinWait);
    caller.site().set_rule(Rule {
        spin: None,
        mode: Some(Mode::Off),
    });
    assert!(SpinWait::at(caller).should_park());
    assert_eq!(caller.site().stats().of(Outcome::Parked).waits, 1);
}
