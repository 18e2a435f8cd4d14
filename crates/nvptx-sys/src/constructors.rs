//! Runs the archive's constructors, which the build script has gathered in the section `nvctor`.

use std::sync::Once;

type Constructor = Option<unsafe extern "C" fn()>;

/// Makes the section, and so its bounds, exist even for an archive without constructors.
#[used]
#[unsafe(link_section = "nvctor")]
static mut PLACEHOLDER: Constructor = None;

pub(crate) fn run_once() {
    unsafe extern "C" {
        static __start_nvctor: Constructor;
        static __stop_nvctor: Constructor;
    }
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let start = (&raw const __start_nvctor).expose_provenance();
        let stop = (&raw const __stop_nvctor).addr();
        for address in (start..stop).step_by(size_of::<Constructor>()) {
            // SAFETY: the linker fills this range with constructors, which take no arguments and have not run.
            unsafe {
                std::ptr::with_exposed_provenance::<Constructor>(address).read_volatile().map(|run| run())
            };
        }
    });
}
