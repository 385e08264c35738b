//! The table of sites: fixed in size, only ever growing, and read without a lock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicUsize};
use std::sync::{Mutex, PoisonError};

use super::{Caller, Site};
use crate::{Kind, control};

/// The most lines that get a site of their own. Later ones share one overflow site for each kind.
pub const MAX_SITES: usize = 512;

/// The overflow sites come after the others.
pub(crate) const TABLE_SIZE: usize = MAX_SITES + Kind::ALL.len();

/// A quarter full at most, so a search always ends at an empty slot, and soon.
const SLOTS: usize = MAX_SITES * 4;

static SITES: [Site; TABLE_SIZE] = [const { Site::unused() }; _];
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Held while a site is added, so that threads that reach a new line together use up one entry.
static ADDING: Mutex<()> = Mutex::new(());

/// An open-addressed hash of callers. A slot holds a site's index plus one, and is written once.
static INDEX: [AtomicU16; SLOTS] = [const { AtomicU16::new(0) }; _];

/// Every site that has waited, in the order of their [`Site::index`].
pub fn sites() -> impl Iterator<Item = &'static Site> {
    // Acquire: with the Release that lists the site, this shows its location and kind.
    SITES.iter().filter(|site| site.listed.load(Acquire))
}

impl Site {
    /// A small number that identifies this site for the life of the process.
    #[inline]
    pub fn index(&self) -> usize {
        (std::ptr::from_ref(self).addr() - SITES.as_ptr().addr()) / size_of::<Site>()
    }

    #[inline]
    fn is(&self, caller: Caller) -> bool {
        // One line can have many `Location`s: generic and inlined code copies them.
        let (file, line) = (caller.location.file(), caller.location.line());
        self.kind.load(Relaxed) == caller.kind as u8
            && self.location().is_some_and(|own| {
                own.line() == line && (std::ptr::eq(own.file(), file) || own.file() == file)
            })
    }
}

#[inline]
pub(crate) fn site_of(caller: Caller) -> &'static Site {
    match search(caller, first_slot(caller)) {
        Ok(site) => site,
        Err(empty_slot) => add(caller, empty_slot),
    }
}

#[inline]
fn first_slot(caller: Caller) -> usize {
    let Caller { kind, location } = caller;
    let mixed =
        u64::from(location.line()) ^ (location.file().len() as u64) << 20 ^ (kind as u64) << 32;
    crate::hash::spread(mixed, SLOTS)
}

/// The caller's site, or the first empty slot from `slot` on.
#[inline]
fn search(caller: Caller, mut slot: usize) -> Result<&'static Site, usize> {
    // Acquire: with the store in `add`, this shows the site's location, kind and rule.
    while let Some(index) = INDEX[slot].load(Acquire).checked_sub(1) {
        let site = &SITES[usize::from(index)];
        if site.is(caller) {
            return Ok(site);
        }
        slot = (slot + 1) % SLOTS;
    }
    Err(slot)
}

#[cold]
fn add(caller: Caller, slot: usize) -> &'static Site {
    // Acquire: once the table is full, this shows every slot, so the next search is final.
    let full = || TAKEN.load(Acquire) == MAX_SITES;
    let _adding = (!full()).then(|| ADDING.lock().unwrap_or_else(PoisonError::into_inner));
    let is_full = full();
    let slot = match search(caller, slot) {
        Ok(site) => return site,
        Err(_) if is_full => return overflow(caller.kind),
        Err(empty_slot) => empty_slot,
    };
    let index = TAKEN.load(Relaxed);
    let site = &SITES[index];
    site.location
        .store(std::ptr::from_ref(caller.location).cast_mut(), Relaxed);
    prepare(site, caller.kind);
    INDEX[slot].store(index as u16 + 1, Release);
    site.listed.store(true, Release);
    TAKEN.store(index + 1, Release);
    site
}

fn overflow(kind: Kind) -> &'static Site {
    let site = &SITES[MAX_SITES + kind as usize];
    if !site.listed.load(Acquire) {
        prepare(site, kind);
        site.listed.store(true, Release);
    }
    site
}

fn prepare(site: &'static Site, kind: Kind) {
    site.kind.store(kind as u8, Relaxed);
    control::run_site_hook(site);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_a_line_and_a_kind() {
        let at = |kind: Kind| Caller::here(kind).site();
        let racers: Vec<_> = (0..8)
            .map(|_| std::thread::spawn(move || at(Kind::OnceWait)))
            .collect();
        let site = at(Kind::OnceWait);
        for racer in racers {
            assert_eq!(racer.join().unwrap().index(), site.index());
        }
        assert_ne!(at(Kind::EventWait).index(), site.index());
        assert_ne!(Caller::here(Kind::OnceWait).site().index(), site.index());
        assert_eq!(
            sites()
                .filter(|other| format!("{other:?}") == format!("{site:?}"))
                .count(),
            1
        );
    }
}
