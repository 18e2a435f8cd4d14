//! Tells the build script of `rtc-jit` where this crate's source is. The engine's cache keys include a digest of it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let package = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::metadata=package_dir={package}");
}
