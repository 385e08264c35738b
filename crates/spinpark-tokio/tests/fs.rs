//! `fs` beside tokio's and std's.
#![cfg(not(spinpark_loom))]

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Instant;

use spinpark_core::Kind;
use spinpark_testkit::{HANG, Line};
use spinpark_tokio::fs;
use tempfile::{TempDir, tempdir};
use tokio::runtime::Builder;

/// A folder of `count` files, each as long as its number.
fn folder_of(count: u64) -> TempDir {
    let folder = tempdir().unwrap();
    for number in 0..count {
        let file = std::fs::File::create(folder.path().join(number.to_string())).unwrap();
        file.set_len(number).unwrap();
    }
    folder
}

/// Calls each path function of a module where it succeeds and where it fails, and notes the results.
macro_rules! transcript {
    ($($fs:ident)::+) => {{
        use $($fs)::+ as fs;
        let root = tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        let mut notes = Vec::new();
        for _ in 0..2 {
            let mut note = |result: &dyn std::fmt::Debug| notes.push(format!("{result:?}"));
            note(&fs::create_dir(at("a/b")).await);
            note(&fs::create_dir_all(at("a/c/d")).await);
            note(&fs::read(at("f")).await);
            note(&fs::write(at("f"), String::from("text")).await);
            note(&fs::write(at("a/raw"), [0xff]).await);
            note(&fs::write(at("a"), vec![1]).await);
            note(&fs::read_to_string(at("a/raw")).await);
            note(&fs::copy(at("f"), at("copy")).await);
            note(&fs::hard_link(at("f"), at("hard")).await);
            note(&fs::rename(at("copy"), at("a/b/moved")).await);
            note(&fs::read_to_string(at("a/b/moved")).await);
            #[cfg(unix)]
            note(&fs::symlink("hard", at("soft")).await);
            note(&fs::read_link(at("soft")).await);
            note(&fs::read_link(at("f")).await);
            note(&fs::canonicalize(at("soft")).await.map(|path| path.ends_with("hard")));
            note(&fs::metadata(at("soft")).await.map(|data| data.is_symlink()));
            note(&fs::symlink_metadata(at("soft")).await.map(|data| data.is_symlink()));
            note(&fs::metadata("nul\0byte").await.err());
            note(&fs::read_dir(at("f")).await.err());
            let mut permissions = std::fs::metadata(at("a/raw")).unwrap().permissions();
            permissions.set_readonly(true);
            note(&fs::set_permissions(at("a/b/moved"), permissions).await);
            note(&fs::metadata(at("a/b/moved")).await.map(|data| data.permissions()));
            note(&fs::remove_file(at("copy")).await);
            for name in ["copy", "f", "f/below"] {
                note(&fs::try_exists(at(name)).await);
            }
            note(&fs::remove_dir(at("a/c")).await);
            note(&fs::remove_dir(at("a/c/d")).await);
            note(&fs::remove_dir_all(at("a/b")).await);
            note(&fs::create_dir(at("a/b")).await);
        }
        notes
    }};
}

#[tokio::test]
async fn results_and_errors_are_tokios() {
    // Spawned, which shows that the futures are `Send`.
    let ours = tokio::spawn(async { transcript!(spinpark_tokio::fs) });
    assert_eq!(ours.await.unwrap(), transcript!(tokio::fs));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_walk_finds_what_std_finds() {
    for count in [0, 1, 31, 32, 33, 64, 1_000] {
        let folder = folder_of(count);
        let mut entries = fs::read_dir(folder.path()).await.unwrap();
        let mut found = Vec::new();
        while let Some(entry) = entries.next_entry().await.unwrap() {
            let len = fs::metadata(entry.path()).await.unwrap().len();
            assert_eq!(entry.metadata().await.unwrap().len(), len);
            assert!(entry.file_type().await.unwrap().is_file());
            found.push((entry.file_name(), len));
        }
        assert!(entries.next_entry().await.unwrap().is_none());
        let listed = std::fs::read_dir(folder.path()).unwrap().flatten();
        let expected = listed.map(|entry| (entry.file_name(), entry.metadata().unwrap().len()));
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn dropping_next_entry_loses_none() {
    let folder = folder_of(300);
    let mut entries = fs::read_dir(folder.path()).await.unwrap();
    let mut names = BTreeSet::new();
    loop {
        match poll_fn(|context| Poll::Ready(pin!(entries.next_entry()).poll(context))).await {
            Poll::Ready(Ok(Some(entry))) => assert!(names.insert(entry.file_name())),
            Poll::Ready(end) => break assert!(end.unwrap().is_none()),
            Poll::Pending => tokio::task::yield_now().await,
        }
    }
    assert_eq!(names.len(), 300);
}

#[test]
fn a_call_needs_no_runtime_and_does_nothing_until_it_is_polled() {
    let folder = folder_of(2);
    let [dropped, awaited] = ["0", "1"].map(|name| fs::remove_file(folder.path().join(name)));
    drop(dropped);
    let runtime = Builder::new_current_thread().build().unwrap();
    runtime.block_on(awaited).unwrap();
    drop(runtime);
    let left = ["0", "1"].map(|name| folder.path().join(name).exists());
    assert_eq!(left, [true, false]);
}

#[test]
fn after_shutdown_a_call_fails_and_a_listing_ends_with_an_error() {
    let folder = folder_of(100);
    let runtime = Builder::new_current_thread().build().unwrap();
    let mut entries = runtime.block_on(fs::read_dir(folder.path())).unwrap();
    let handle = runtime.handle().clone();
    drop(runtime);
    handle.block_on(async {
        let (ours, tokios) = (fs::read(".").await, tokio::fs::read(".").await);
        assert_eq!(format!("{ours:?}"), format!("{tokios:?}"));
        while let Ok(entry) = entries.next_entry().await {
            assert!(entry.is_some(), "the listing was cut short in silence");
        }
        assert!(entries.next_entry().await.unwrap().is_none());
    });
}

#[tokio::test]
async fn each_call_is_counted_at_its_callers_line() {
    let folder = folder_of(100);
    let (path, file) = (folder.path(), folder.path().join("0"));
    let permissions = std::fs::metadata(&file).unwrap().permissions();
    let lines = [9, 10, 11, 12, 13, 14, 16, 17].map(|offset| Line::below(offset));
    let unseen = || {
        lines
            .iter()
            .find(|line| line.site(Kind::PoolJoin).is_none())
    };
    let start = Instant::now();
    while let Some(line) = unseen() {
        assert!(start.elapsed() < HANG, "no wait was counted at {line:?}");
        fs::metadata(path).await.unwrap();
        fs::write(&file, "").await.unwrap();
        fs::set_permissions(&file, permissions.clone()).await.ok();
        let mut entries = fs::read_dir(path).await.unwrap();
        while let Some(entry) = entries.next_entry().await.unwrap() {
            entry.metadata().await.unwrap();
        }
        let mut again = fs::read_dir(path).await.unwrap();
        while let Ok(Some(_)) = poll_fn(|cx| again.poll_next_entry(cx)).await {}
    }
}
