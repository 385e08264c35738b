//! An axum service that keeps notes in SQLite.
//!
//! Its code is in `routes.rs`, and is compiled twice: under the imports of [`stock`], and under
//! those of [`adaptive`].

#![expect(clippy::duplicate_mod, reason = "one service, built both ways")]

pub mod adaptive;
pub mod stock;

use std::path::Path;

use rusqlite::Connection;

/// Opens the database, or one in memory, and creates the table if it is new.
pub fn open(file: Option<&Path>) -> rusqlite::Result<Connection> {
    let database = file.map_or_else(Connection::open_in_memory, Connection::open)?;
    database.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL);",
    )?;
    Ok(database)
}
