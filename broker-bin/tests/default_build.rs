//! What the program does with its default features alone. The target `chandler` has the rest, and needs them all.

use std::process::Command;

#[test]
fn a_new_bundle_goes_through_its_whole_life_on_this_machine() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let mut printed = String::new();
    for verb in ["init", "lint", "test"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chandler"));
        let output = command.args(["bundle", verb]).arg(folder.path().join("queue")).output()?;
        assert!(output.status.success(), "{verb}: {}", String::from_utf8_lossy(&output.stderr));
        printed = String::from_utf8_lossy(&output.stdout).into_owned();
    }
    assert!(printed.contains("deprovision"), "{printed}");
    Ok(())
}
