//! Serves requests from a moka cache in front of an r2d2 pool, on tokio's blocking threads, and
//! prints the waits that a scrape shows inside those three. It fails if one of them shows none.

use std::convert::Infallible;
use std::error::Error;
use std::time::Duration;

use moka::sync::Cache;
use r2d2::{ManageConnection, Pool};
use tokio::task::JoinSet;

const REQUESTS: u64 = 4_000;
/// So many requests in a row ask for the same key.
const REPEATS: u64 = 4;

struct Database;

struct Connection;

impl Connection {
    fn square(&self, key: u64) -> u64 {
        std::thread::sleep(Duration::from_micros(200));
        key * key
    }
}

impl ManageConnection for Database {
    type Connection = Connection;
    type Error = Infallible;

    fn connect(&self) -> Result<Connection, Infallible> {
        Ok(Connection)
    }

    fn is_valid(&self, _: &mut Connection) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut Connection) -> bool {
        false
    }
}

async fn serve(pool: Pool<Database>) {
    let cache = Cache::new(100);
    let mut requests = JoinSet::new();
    for key in (0..REQUESTS).map(|request| request / REPEATS) {
        let (cache, pool) = (cache.clone(), pool.clone());
        let query = move || pool.get().expect("a connection comes free").square(key);
        requests.spawn_blocking(move || assert_eq!(cache.get_with(key, query), key * key));
    }
    requests.join_all().await;
}

fn main() -> Result<(), Box<dyn Error>> {
    let tuner = spinpark::Tuner::builder().start()?;
    let pool = Pool::builder().max_size(2).build(Database)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(16)
        .build()?;
    runtime.block_on(serve(pool));
    drop(runtime);

    let scrape = tuner.render();
    for package in ["moka", "r2d2", "tokio"] {
        let site = format!("site=\"{package}-");
        let waits: Vec<&str> = scrape
            .lines()
            .filter(|line| line.starts_with("spinpark_waits_total") && line.contains(&site))
            .filter(|line| !line.ends_with(" 0"))
            .collect();
        if waits.is_empty() {
            return Err(format!("the scrape shows no wait inside {package}").into());
        }
        println!("{}", waits.join("\n"));
    }
    Ok(())
}
