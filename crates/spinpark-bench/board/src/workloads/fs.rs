//! A task that asks the file system about cached files, one await each.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::round::{Round, Task};
use crate::row::Shape;

const WALKED_FOLDERS: usize = 500;
const FILES_PER_FOLDER: usize = 100;

/// Async file system calls.
pub trait Fs: 'static {
    /// The length of a file, from its metadata.
    fn len(file: &Path) -> impl Future<Output = io::Result<u64>> + Send;
    /// The paths in a folder.
    fn list(folder: &Path) -> impl Future<Output = io::Result<Vec<PathBuf>>> + Send;
}

/// The workload for a module with the interface of `tokio::fs`.
#[macro_export]
macro_rules! fs {
    ($($module:ident)::+) => {{
        struct Entrant;
        impl $crate::workloads::fs::Fs for Entrant {
            async fn len(file: &std::path::Path) -> std::io::Result<u64> {
                Ok($($module)::+::metadata(file).await?.len())
            }
            async fn list(folder: &std::path::Path) -> std::io::Result<Vec<std::path::PathBuf>> {
                let mut entries = $($module)::+::read_dir(folder).await?;
                let mut paths = Vec::new();
                while let Some(entry) = entries.next_entry().await? {
                    paths.push(entry.path());
                }
                Ok(paths)
            }
        }
        $crate::workloads::fs::run::<Entrant>
    }};
}

/// Makes the tree of sparse files that a row of this shape reads.
pub(crate) fn plant(shape: Shape) -> io::Result<TempDir> {
    let root = tempfile::Builder::new()
        .prefix("spinpark-bench-")
        .tempdir()?;
    for folder in 0..folders(shape) {
        let path = root.path().join(folder.to_string());
        std::fs::create_dir(&path)?;
        for file in 0..FILES_PER_FOLDER {
            std::fs::File::create(path.join(file.to_string()))?.set_len((folder + file) as u64)?;
        }
    }
    Ok(root)
}

fn folders(shape: Shape) -> usize {
    if shape == Shape::Walk {
        WALKED_FOLDERS
    } else {
        1
    }
}

pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    std::fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

/// Runs one round.
pub fn run<F: Fs>(round: &'static Round) {
    let task: Task = Box::pin(async move { walk::<F>(round).await.expect("the tree is readable") });
    round.on_tasks([task]);
}

/// Stats the files of one folder after another; an operation is one file. A walk lists each
/// folder as it comes to it. Afterwards the totals are checked against std's.
async fn walk<F: Fs>(round: &'static Round) -> io::Result<()> {
    let root = round
        .order
        .files
        .as_deref()
        .expect("the driver planted a tree");
    let folders = folders(round.load().shape);
    let mut folder = round.order.seed as usize % folders;
    let mut files = Vec::new();
    let mut lengths = Vec::new();
    let mut totals = Vec::new();
    let mut lap = round.meter.lap();
    while lap.next() {
        if lengths.len() == files.len() {
            let total: u64 = lengths.drain(..).sum();
            if !files.is_empty() && totals.len() < folders {
                totals.push((folder, total));
            }
            if files.is_empty() || folders > 1 {
                folder = (folder + 1) % folders;
                files = F::list(&root.join(folder.to_string())).await?;
            }
        }
        let start = lap.start();
        lengths.push(F::len(&files[lengths.len()]).await?);
        lap.stop(start);
    }
    lap.finish();
    for (folder, total) in totals {
        let files = list(&root.join(folder.to_string()))?;
        let expected: io::Result<u64> = files.iter().map(|file| Ok(file.metadata()?.len())).sum();
        assert_eq!(
            total, expected?,
            "the total of folder {folder} is not std's"
        );
    }
    Ok(())
}
