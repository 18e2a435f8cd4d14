//! Prints the version of the library whose path is the first argument.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("give the path of libnvfatbin")?;
    // SAFETY: the caller names NVIDIA's library.
    let api = unsafe { nvfatbin_sys::Api::open(path) }?;
    let version = api.nvFatbinVersion.ok_or("this is not libnvfatbin")?;
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: both pointers are valid for writes.
    let status = unsafe { version(&mut major, &mut minor) };
    println!("{major}.{minor} ({})", status.name().unwrap_or("unknown status"));
    Ok(())
}
