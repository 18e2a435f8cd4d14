//! Checks, under the real cargo, when the build script of `examples/shipped` runs again.

use std::fs;

use anyhow::{Result, ensure};

use crate::setup;

pub(crate) fn check() -> Result<()> {
    let build = || -> Result<_> {
        let output = setup::shipped("test --no-run --verbose")?.output()?;
        Ok((output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned()))
    };
    let (_, said) = build()?;
    ensure!(said.contains("Fresh shipped"), "the build script ran with nothing changed:\n{said}");

    // The kernels include `<cstdint>`, which would now be found in their own include folder.
    let shadow = setup::workspace().join("examples/shipped/kernels/include/cstdint");
    fs::write(&shadow, "#error the new header was read")?;
    let built = build();
    fs::remove_file(shadow)?;
    let (is_built, said) = built?;
    ensure!(!is_built && said.contains("the new header was read"), "a new header went unnoticed:\n{said}");
    Ok(())
}
