//! A site's name in metrics and in the config: short, and the same on every build machine.

use std::fmt::{self, Write};
use std::panic::Location;

const SEPARATORS: &[char] = &['/', '\\'];

/// The folders of a package that hold Rust code.
const CODE_FOLDERS: [&str; 4] = ["src", "tests", "examples", "benches"];

/// A site's `file:line`, such as `src/cache.rs:41` or `r2d2-0.8.10/src/lib.rs:410`, or
/// [`Label::OVERFLOW`]. Displaying it does not allocate.
#[derive(Clone, Copy, Debug)]
pub struct Label(pub(super) Option<&'static Location<'static>>);

impl Label {
    /// The label of the sites that lines share once the table is full.
    pub const OVERFLOW: &str = "(other)";
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(location) => {
                write_path(location.file(), f)?;
                write!(f, ":{}", location.line())
            }
            None => f.write_str(Label::OVERFLOW),
        }
    }
}

fn write_path(path: &str, out: &mut impl Write) -> fmt::Result {
    let parts = path.split(SEPARATORS);
    let after = |first: &str, second: &str| {
        let mut pairs = parts.clone().zip(parts.clone().skip(1));
        pairs
            .position(|pair| pair == (first, second))
            .map(|at| at + 2)
    };
    let absolute = path.starts_with(SEPARATORS) || path.get(1..2) == Some(":");
    let start = if let Some(index) = after("registry", "src").filter(|_| absolute) {
        index + 1
    } else if let Some(repository) = after("git", "checkouts").filter(|_| absolute) {
        // `name-hash/revision/…` becomes `name/…`.
        let folder = parts.clone().nth(repository).unwrap_or_default();
        write!(
            out,
            "{}/",
            folder.rsplit_once('-').map_or(folder, |(name, _)| name)
        )?;
        repository + 2
    } else if absolute {
        package_folder(parts.clone())
    } else {
        0
    };
    for (i, part) in parts.skip(start).enumerate() {
        write!(out, "{}{part}", if i == 0 { "" } else { "/" })?;
    }
    Ok(())
}

/// Where the part of an absolute path begins that is worth showing: at the package's folder, or at
/// the file if there is none, but never within the path of a home folder.
fn package_folder<'a>(parts: impl Iterator<Item = &'a str> + Clone) -> usize {
    let last = |wanted: &[&str]| {
        parts
            .clone()
            .enumerate()
            .filter(|(_, part)| wanted.contains(part))
            .last()
            .map(|(at, _)| at)
    };
    let file = parts.clone().count() - 1;
    let package = last(&CODE_FOLDERS[..1])
        .or(last(&CODE_FOLDERS))
        .map_or(file, |at| at.saturating_sub(1));
    let below_home = match parts
        .clone()
        .position(|part| matches!(part, "home" | "Users"))
    {
        Some(homes) => homes + 2,
        None if parts.clone().nth(1) == Some("root") => 2,
        None => 1,
    };
    package.max(below_home).min(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_shortened_and_show_no_home_folder() {
        for (path, short) in [
            ("src/cache.rs", "src/cache.rs"),
            (
                "crates/registry/src/api/mod.rs",
                "crates/registry/src/api/mod.rs",
            ),
            (r"src\store\cache.rs", "src/store/cache.rs"),
            (
                "/home/u/.cargo/registry/src/index-1949cf8c/r2d2-0.8.10/src/lib.rs",
                "r2d2-0.8.10/src/lib.rs",
            ),
            (
                r"C:\Users\u\.cargo\registry\src\index-1\moka-0.12.1\src\a\b.rs",
                "moka-0.12.1/src/a/b.rs",
            ),
            (
                "/usr/local/cargo/git/checkouts/my-db-0f3a/9c1d2e7/core/src/log.rs",
                "my-db/core/src/log.rs",
            ),
            (
                "/rustc/59807616e/library/core/src/ops/function.rs",
                "core/src/ops/function.rs",
            ),
            (
                "/home/u/src/shop/store/src/tests/mod.rs",
                "store/src/tests/mod.rs",
            ),
            ("/home/u/shop/tests/load.rs", "shop/tests/load.rs"),
            ("/home/u/src/main.rs", "src/main.rs"),
            ("/var/home/u/src/main.rs", "src/main.rs"),
            ("/root/src/main.rs", "src/main.rs"),
            ("/Users/u/main.rs", "main.rs"),
            ("/src/main.rs", "src/main.rs"),
            ("/home/x.rs", "x.rs"),
            ("", ""),
        ] {
            let mut written = String::new();
            write_path(path, &mut written).unwrap();
            assert_eq!(written, short, "from {path}");
        }
    }
}
