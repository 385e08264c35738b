//! Atomics for the models, with the `const` constructors that loom's lack.
//!
//! Each execution starts by making a pool of loom atomics, all zero. A wrapper binds itself to one
//! at its first use in that execution, so a static starts afresh each time. (Making the loom atomic
//! only then would look to loom like an unsynchronised write.) The pooled atomic holds the
//! difference from the initial value in its top bits, so that it wraps as the narrow type does.

#![allow(missing_docs, reason = "these mirror std's atomics")]

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64 as RealU64, Ordering};

use loom::sync::atomic::AtomicU64 as Pooled;

const POOL_SIZE: u64 = 96;

static EXECUTION: RealU64 = RealU64::new(0);

thread_local! {
    static POOL: RefCell<Vec<Rc<Pooled>>> = const { RefCell::new(Vec::new()) };
    static BOUND: Cell<u64> = const { Cell::new(0) };
}

pub(super) fn begin_execution() {
    EXECUTION.fetch_add(1, Ordering::Relaxed);
    POOL.set((0..POOL_SIZE).map(|_| Rc::new(Pooled::new(0))).collect());
    BOUND.set(0);
}

/// A value as the top bits of a word.
pub trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

macro_rules! integers {
    ($($atomic:ident = $int:ty),*) => {$(
        pub type $atomic = Atomic<$int>;

        impl Bits for $int {
            fn to_bits(self) -> u64 {
                (self as u64) << (64 - <$int>::BITS)
            }
            fn from_bits(bits: u64) -> Self {
                (bits >> (64 - <$int>::BITS)) as $int
            }
        }
    )*};
}

integers!(AtomicU8 = u8, AtomicU16 = u16, AtomicU32 = u32, AtomicU64 = u64, AtomicUsize = usize);
integers!(AtomicI32 = i32, AtomicI64 = i64, AtomicIsize = isize);

pub type AtomicBool = Atomic<bool>;
pub type AtomicPtr<T> = Atomic<*mut T>;

impl Bits for bool {
    fn to_bits(self) -> u64 {
        self.into()
    }
    fn from_bits(bits: u64) -> Self {
        bits != 0
    }
}

impl<T> Bits for *mut T {
    fn to_bits(self) -> u64 {
        self.expose_provenance() as u64
    }
    fn from_bits(bits: u64) -> Self {
        std::ptr::with_exposed_provenance_mut(bits as usize)
    }
}

#[derive(Debug)]
pub struct Atomic<T> {
    initial: T,
    /// The execution times `POOL_SIZE`, plus the place in its pool.
    binding: RealU64,
    invariant: PhantomData<fn(T) -> T>,
}

// SAFETY: `initial` is never written or dereferenced, and `binding` is atomic.
unsafe impl<T: Bits> Send for Atomic<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Bits> Sync for Atomic<T> {}

impl<T: Bits + Default> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Bits> Atomic<T> {
    pub const fn new(initial: T) -> Self {
        Self { initial, binding: RealU64::new(0), invariant: PhantomData }
    }

    fn pooled(&self) -> Rc<Pooled> {
        let execution = EXECUTION.load(Ordering::Relaxed);
        if self.binding.load(Ordering::Relaxed) / POOL_SIZE != execution {
            let place = BOUND.replace(BOUND.get() + 1);
            assert!(place < POOL_SIZE, "the model uses more than {POOL_SIZE} atomics");
            self.binding.store(execution * POOL_SIZE + place, Ordering::Relaxed);
        }
        let place = self.binding.load(Ordering::Relaxed) % POOL_SIZE;
        POOL.with_borrow(|pool| pool[place as usize].clone())
    }

    /// Runs `operation` with the pooled atomic and conversions to and from its values. Another
    /// thread may free `self` as soon as the operation takes effect, so nothing reads it later.
    fn apply<R>(&self, operation: impl FnOnce(&Pooled, &dyn Fn(T) -> u64, &dyn Fn(u64) -> T) -> R) -> R {
        let initial = self.initial.to_bits();
        let pack = |value: T| value.to_bits().wrapping_sub(initial);
        let unpack = |bits: u64| T::from_bits(bits.wrapping_add(initial));
        operation(&self.pooled(), &pack, &unpack)
    }

    pub fn load(&self, order: Ordering) -> T {
        self.apply(|word, _, unpack| unpack(word.load(order)))
    }

    /// A swap, because loom leaves a store unordered with a racing read-modify-write, and lets
    /// later ones read either. In the memory model all writes to a word have one order.
    pub fn store(&self, value: T, order: Ordering) {
        self.swap(value, order);
    }

    pub fn swap(&self, value: T, order: Ordering) -> T {
        self.apply(|word, pack, unpack| unpack(word.swap(pack(value), order)))
    }

    pub fn compare_exchange(&self, old: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T> {
        self.apply(|word, pack, unpack| {
            word.compare_exchange(pack(old), pack(new), success, failure).map(unpack).map_err(unpack)
        })
    }

    pub fn compare_exchange_weak(&self, old: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T> {
        self.compare_exchange(old, new, success, failure)
    }

    pub fn fetch_update(&self, set: Ordering, fetch: Ordering, mut update: impl FnMut(T) -> Option<T>) -> Result<T, T> {
        self.apply(|word, pack, unpack| {
            word.fetch_update(set, fetch, |bits| update(unpack(bits)).map(pack)).map(unpack).map_err(unpack)
        })
    }

    pub fn fetch_add(&self, value: T, order: Ordering) -> T {
        self.apply(|word, _, unpack| unpack(word.fetch_add(value.to_bits(), order)))
    }

    pub fn fetch_sub(&self, value: T, order: Ordering) -> T {
        self.apply(|word, _, unpack| unpack(word.fetch_sub(value.to_bits(), order)))
    }

    pub fn fetch_or(&self, value: T, order: Ordering) -> T {
        self.bitwise(order, |word| word.fetch_or(value.to_bits(), order), |old| old | value.to_bits())
    }

    pub fn fetch_and(&self, value: T, order: Ordering) -> T {
        self.bitwise(order, |word| word.fetch_and(value.to_bits(), order), |old| old & value.to_bits())
    }

    pub fn fetch_xor(&self, value: T, order: Ordering) -> T {
        self.bitwise(order, |word| word.fetch_xor(value.to_bits(), order), |old| old ^ value.to_bits())
    }

    /// A bitwise operation works on the pooled value itself only where the initial value is zero.
    fn bitwise(&self, order: Ordering, direct: impl FnOnce(&Pooled) -> u64, change: impl Fn(u64) -> u64) -> T {
        if self.initial.to_bits() == 0 {
            return T::from_bits(direct(&self.pooled()));
        }
        let update = |old: T| Some(T::from_bits(change(old.to_bits())));
        self.fetch_update(order, Ordering::Relaxed, update).unwrap_or_else(|old| old)
    }
}
