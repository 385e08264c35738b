# shellcheck shell=bash
# Sourced by the tokio-* scripts. It enters a temporary package that depends on spinpark-tokio, into
# which they adopt tests from the registry package of the tokio in Cargo.lock.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target/peer-tests}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir src tests
touch src/lib.rs
cp "$root/Cargo.lock" .
cat > Cargo.toml <<END
[package]
name = "tokio-tests"
edition = "2021"

[workspace]

[lib]
test = false
doctest = false

# tokio's tests are compiled only under features of these names.
[features]
default = ["full", "fs", "sync", "test-util"]
full = []
fs = []
sync = []
test-util = []

[dependencies]
bytes = "1"
futures = "0.3"
spinpark-tokio = { path = "$root/crates/spinpark-tokio" }
tempfile = "3"
tokio = { version = "1", features = ["full", "test-util"] }
tokio-stream = "0.1"
tokio-test = "0.4"

[lints.rust]
unexpected_cfgs = "allow"

[profile.dev]
debug = false
END
tokio=$(cargo metadata --format-version 1 | python3 -c '
import json, sys
print(next(p["manifest_path"] for p in json.load(sys.stdin)["packages"] if p["name"] == "tokio"))')
tokio=${tokio%/Cargo.toml}
cp -r "$tokio/tests/support" tests

# adopt EDIT NAME...: copies each of these test files, and points it at spinpark with the sed script EDIT.
adopt() {
  local edit=$1 name
  shift
  for name; do
    sed -E "$edit" "$tokio/tests/$name.rs" > "tests/$name.rs"
    grep -q spinpark_tokio "tests/$name.rs" || { echo "$name.rs names nothing of spinpark's" >&2; exit 1; }
  done
}
