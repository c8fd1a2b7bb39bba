//! `kdsl fmt`.

use std::fs::File;

use crate::{Done, Folder};

const UNTIDY: &str = "const A=1;// one";
const TIDY: &str = "const A = 1; // one\n";

#[test]
fn check_shows_the_change_and_makes_none() {
    let folder = Folder::new();
    folder.write("lib/a.kdsl", UNTIDY);
    let done = folder.kdsl("fmt --check");
    assert_eq!(done.status, 1);
    assert!(done.stdout.contains(&format!("+{TIDY}")), "{}", done.stdout);
    assert_eq!(folder.read("lib/a.kdsl"), UNTIDY.as_bytes());

    folder.kdsl("fmt").succeeds();
    assert_eq!(folder.read("lib/a.kdsl"), TIDY.as_bytes());
    assert_eq!(folder.kdsl("fmt --check").succeeds(), "");
}

#[test]
fn a_broken_file_is_left_alone_and_the_others_are_formatted() {
    for broken in [&b"const A=;"[..], b"const A=1;// \xe9"] {
        let folder = Folder::new();
        folder.write("a.kdsl", broken);
        folder.write("b.kdsl", UNTIDY);
        folder.kdsl("fmt").ends(1, "error[syntax]");
        assert_eq!(folder.read("a.kdsl"), broken);
        assert_eq!(folder.read("b.kdsl"), TIDY.as_bytes());
    }
    Folder::new().kdsl("fmt absent.kdsl").ends(2, "absent.kdsl");
}

#[test]
fn a_file_keeps_its_line_ends() {
    let folder = Folder::new();
    folder.write("a.kdsl", format!("{UNTIDY}\r\n").as_str());
    folder.kdsl("fmt").succeeds();
    assert_eq!(folder.read("a.kdsl"), TIDY.replace('\n', "\r\n").as_bytes());
    assert_eq!(folder.kdsl("fmt --check").succeeds(), "");
}

#[test]
fn standard_input_goes_to_standard_output() {
    let folder = Folder::new();
    folder.write("a.kdsl", UNTIDY);
    let device = cfg!(target_os = "linux").then_some("fmt /dev/stdin");
    for line in ["fmt -"].into_iter().chain(device) {
        let input = File::open(folder.path("a.kdsl")).unwrap();
        assert_eq!(Done::of(folder.command(line).stdin(input)).succeeds(), TIDY);
    }
    assert_eq!(folder.read("a.kdsl"), UNTIDY.as_bytes());
}
