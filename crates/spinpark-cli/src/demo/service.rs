//! The demo's service: a shared cache in front of blocking storage, and a thread that evicts.
//!
//! This file is compiled twice. Its parent module chooses the three names that it imports.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{Condvar, Mutex, spawn_blocking};
use crate::demo::load::{Service, Storage};

/// Half of a request's keys are popular, and stay cached. The rest are new, and are read from
/// storage. So a request does the same work however far the evictor has got.
const LOOKUPS_PER_REQUEST: usize = 16;
const POPULAR_KEYS: u64 = 64;
/// How many other keys the evictor leaves in the cache.
const CAPACITY: usize = 2048;
/// The evictor is handed this many new keys at a time, or takes what there is after a while.
const BATCH: usize = 256;
const PATIENCE: Duration = Duration::from_millis(10);

/// Answers each request with the sum of some records.
#[derive(Default)]
pub struct Catalog {
    cache: Mutex<HashMap<u64, u64>>,
    inbox: Mutex<Inbox>,
    inbox_ready: Condvar,
}

/// What the evictor has yet to see.
#[derive(Default)]
struct Inbox {
    new_keys: Vec<u64>,
    closed: bool,
}

impl Service for Catalog {
    async fn handle(self: Arc<Self>, seed: u64, storage: Storage) -> Result<u64> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut new_keys = Vec::new();
        let mut sum = 0u64;
        for lookup in 0..LOOKUPS_PER_REQUEST {
            let key = random.u64(
                ..if lookup % 2 == 0 {
                    POPULAR_KEYS
                } else {
                    u64::MAX
                },
            );
            let cached = self.cache.lock().get(&key).copied();
            let record = match cached {
                Some(record) => record,
                None => {
                    new_keys.extend((key >= POPULAR_KEYS).then_some(key));
                    let catalog = Arc::clone(&self);
                    spawn_blocking(move || catalog.fill(key, storage)).await?
                }
            };
            sum = sum.wrapping_add(record);
        }
        self.hand_over(&new_keys);
        Ok(sum)
    }

    fn work(&self) {
        let mut oldest_first = Vec::new();
        while let Some(new_keys) = self.next_batch() {
            oldest_first.extend(new_keys);
            let excess = oldest_first.len().saturating_sub(CAPACITY);
            let mut cache = self.cache.lock();
            for key in oldest_first.drain(..excess) {
                cache.remove(&key);
            }
        }
    }

    fn close(&self) {
        self.inbox.lock().closed = true;
        self.inbox_ready.notify_one();
    }
}

impl Catalog {
    fn fill(&self, key: u64, storage: Storage) -> u64 {
        let record = storage.read(key);
        self.cache.lock().insert(key, record);
        record
    }

    fn hand_over(&self, new_keys: &[u64]) {
        let mut inbox = self.inbox.lock();
        inbox.new_keys.extend(new_keys);
        if inbox.new_keys.len() >= BATCH {
            drop(inbox);
            self.inbox_ready.notify_one();
        }
    }

    fn next_batch(&self) -> Option<Vec<u64>> {
        let mut inbox = self.inbox.lock();
        if inbox.new_keys.len() < BATCH && !inbox.closed {
            self.inbox_ready.wait_for(&mut inbox, PATIENCE);
        }
        (!inbox.closed).then(|| mem::take(&mut inbox.new_keys))
    }
}
