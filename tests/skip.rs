//! Shared by the tests of several crates, each of which includes it with `#[path]`.

use std::io::Write;

/// Says that the running test lacks a GPU or a tool. The test harness would hide `eprintln!`.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("").to_owned();
    let line = format!("SKIPPED {test}: {reason}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
