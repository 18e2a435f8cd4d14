//! x
mod bindings;
mod setup;
fn main() -> anyhow::Result<()> {
    for v in rtc_toolkit::Installer::versions() {
        setup::toolkit(v)?;
    }
    bindings::run(false)
}
