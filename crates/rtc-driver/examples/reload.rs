//! Runs a kernel again whenever its file, or any header that it includes, changes.
//!
//! `reload FILE` watches a file that defines `__global__ void answer(int*)`. With no argument, it edits a
//! header of its own three times.

use std::{error::Error, fs, path::Path, thread, time::Duration};

use rtc_driver::{CudaProgram, Grid, InOut, Jit};

/// No watcher is needed: while nothing has changed, this is a cache hit.
fn answer(jit: &Jit, file: &Path) -> rtc_driver::Result<i32> {
    let kernel = jit.program(CudaProgram::from_file(file)?)?.kernel::<(InOut<i32>,)>("answer")?;
    let stream = jit.context().default_stream();
    let mut result = stream.alloc_zeros(1)?;
    // SAFETY: the file's author promises to write one `int`.
    unsafe { kernel.launch(&stream, Grid::new(1, 1), (&mut result,)) }?;
    Ok(stream.clone_dtoh(&result)?[0])
}

fn main() -> Result<(), Box<dyn Error>> {
    let jit = Jit::new(&rtc_driver::context(0)?)?;
    if let Some(file) = std::env::args_os().nth(1) {
        let mut last = String::new();
        loop {
            let now =
                answer(&jit, file.as_ref()).map_or_else(|error| error.to_string(), |value| value.to_string());
            if now != last {
                println!("{now}");
            }
            last = now;
            thread::sleep(Duration::from_millis(200));
        }
    }
    let dir = tempfile::tempdir()?;
    let file = dir.path().join("answer.cu");
    fs::write(&file, "#include \"value.h\"\n__global__ void answer(int* out) { *out = VALUE; }")?;
    for value in 40..43 {
        fs::write(dir.path().join("value.h"), format!("#define VALUE {value}"))?;
        assert_eq!(answer(&jit, &file)?, value);
        println!("the kernel now gives {value}");
    }
    Ok(())
}
