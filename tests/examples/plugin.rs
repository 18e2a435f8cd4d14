//! The engine inside a shared library, as in a Python extension. `plugin.py` is its host.

use std::{
    ffi::{CString, c_char},
    sync::LazyLock,
};

use rtc_jit::{Engine, Isolation};
use rtc_tests::{cuda, endless, stored_value};

static ENGINES: LazyLock<[rtc_jit::Result<Engine>; 2]> = LazyLock::new(|| {
    [Isolation::Workers, Isolation::InProcess]
        .map(|place| Engine::config().cache(false).isolation(place).build())
});

fn answer(in_process: bool, ask: impl FnOnce(Engine) -> rtc_jit::Result<String>) -> *mut c_char {
    let text =
        ENGINES[usize::from(in_process)].clone().and_then(ask).unwrap_or_else(|error| error.to_string());
    CString::new(text).unwrap_or_default().into_raw()
}

/// Compiles `count` programs that store `value`, and returns the sum of what they store, or the error.
#[unsafe(no_mangle)]
pub extern "C" fn compile(value: i32, count: i32, in_process: bool) -> *mut c_char {
    answer(in_process, |engine| {
        let job =
            |index| cuda(format!("#include <cstdint>\n__device__ int32_t value = {value}, other = {index};"));
        let values =
            engine.compile_all((0..count).map(job)).into_iter().map(|output| Ok(stored_value(&output?)));
        values.sum::<rtc_jit::Result<i64>>().map(|sum| sum.to_string())
    })
}

/// Returns the error of a job that only a worker's end can stop.
#[unsafe(no_mangle)]
pub extern "C" fn time_out() -> *mut c_char {
    let job = endless().timeout(std::time::Duration::from_millis(300));
    answer(false, |engine| engine.compile(job).map(|_| "it ended".to_owned()))
}
