//! The handlers. `Mutex` and `spawn_blocking` are those that the parent module imports.

use std::error::Error;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use rusqlite::{Connection, OptionalExtension};

use super::{Mutex, spawn_blocking};

type Database = Arc<Mutex<Connection>>;
type Failure = (StatusCode, String);

/// `PUT /notes/{id}` stores a text, and `GET /notes/{id}` returns it.
pub fn router(database: Connection) -> Router {
    Router::new()
        .route("/notes/{id}", get(read).put(write))
        .with_state(Arc::new(Mutex::new(database)))
}

async fn read(State(database): State<Database>, Path(id): Path<i64>) -> Result<String, Failure> {
    let query = spawn_blocking(move || {
        database
            .lock()
            .prepare_cached("SELECT text FROM notes WHERE id = ?")?
            .query_row([id], |row| row.get(0))
            .optional()
    });
    let text = query.await.map_err(internal)?.map_err(internal)?;
    text.ok_or_else(|| (StatusCode::NOT_FOUND, format!("there is no note {id}")))
}

async fn write(
    State(database): State<Database>,
    Path(id): Path<i64>,
    text: String,
) -> Result<(), Failure> {
    let update = spawn_blocking(move || {
        database
            .lock()
            .prepare_cached("INSERT OR REPLACE INTO notes VALUES (?, ?)")?
            .execute((id, text))
    });
    update.await.map_err(internal)?.map_err(internal)?;
    Ok(())
}

fn internal(error: impl Error) -> Failure {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}
