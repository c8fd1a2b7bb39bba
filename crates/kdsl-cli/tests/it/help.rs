use crate::{Done, Folder};

#[test]
fn each_command_has_an_example_a_completion_and_a_place_in_the_manual() {
    let folder = Folder::new();
    let manual = include_str!("../../../../docs/command-line.md");
    let shells = ["bash", "zsh", "fish"];
    let scripts = shells.map(|shell| folder.kdsl(&format!("completions {shell}")).succeeds());
    let help = folder.kdsl("--help").succeeds();
    let (_, list) = help.split_once("Commands:\n").unwrap();
    let names = list
        .lines()
        .map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| *name != "help").collect();
    assert!(names.contains(&"tune"), "{help}");
    for name in names {
        let help = folder.kdsl(&format!("{name} --help")).succeeds();
        assert!(help.contains("\nExample"), "{help}");
        assert!(scripts.iter().all(|script| script.contains(name)), "{name}");
        assert!(manual.contains(&format!("\n## `kdsl {name}")), "{name}");
        let words = help.split_whitespace();
        for flag in words.filter(|word| word.starts_with("--")) {
            assert!(manual.contains(flag), "{flag}");
        }
    }
    folder.kdsl("completions csh").ends(2, "bash");
}

#[test]
fn colour_is_for_terminals_and_never_under_no_color() {
    let folder = Folder::new();
    let has_colour = |settings: &[&str]| {
        let mut command = folder.command("report scale.kdsl --no-verify");
        command
            .env_remove("NO_COLOR")
            .envs(settings.iter().map(|name| (name, "1")));
        Done::of(&mut command).succeeds().contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
}
