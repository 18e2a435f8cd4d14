//! Prints the version of the linked archive.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let version = nvptx_sys::Api::linked().nvPTXCompilerGetVersion.ok_or("no version function")?;
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: both pointers are valid for writes.
    let status = unsafe { version(&mut major, &mut minor) };
    println!("{major}.{minor} ({})", status.name().unwrap_or("unknown status"));
    Ok(())
}
