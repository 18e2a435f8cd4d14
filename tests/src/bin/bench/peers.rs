//! cudarc as its users call it, and NVRTC through its C interface.

use std::{
    ffi::{CString, c_char},
    ptr,
};

use cudarc::nvrtc::{CompileOptions, Ptx};
use rtc_core::{Compiler, Nvrtc};

use crate::toolkit;

fn include_dirs() -> Vec<String> {
    toolkit().include_dirs().iter().map(|dir| dir.display().to_string()).collect()
}

/// cudarc's compiler with the toolkit's headers and `extra` options.
pub(crate) fn cudarc(arch: &'static str, extra: &[String]) -> impl Fn(&str) -> Ptx + Sync + use<> {
    let options = CompileOptions {
        arch: Some(arch),
        include_paths: include_dirs(),
        options: extra.to_vec(),
        ..CompileOptions::default()
    };
    move |source| cudarc::nvrtc::compile_ptx_with_opts(source, options.clone()).unwrap()
}

/// NVRTC for `sm_90`, with the toolkit's headers and without its own cache, which would start the driver.
pub(crate) struct RawNvrtc {
    pub(crate) nvrtc: Nvrtc,
    options: Vec<CString>,
}

impl RawNvrtc {
    pub(crate) fn new(extra: &[&str]) -> Self {
        let words = ["-arch=sm_90", "--no-cache"]
            .iter()
            .chain(extra)
            .map(ToString::to_string)
            .chain(include_dirs().into_iter().map(|dir| format!("-I{dir}")));
        Self {
            nvrtc: Nvrtc::load(&toolkit()).unwrap(),
            options: words.map(|word| CString::new(word).unwrap()).collect(),
        }
    }

    /// The cubin. The log and the PTX are fetched too, as rtc does.
    pub(crate) fn compile(&self, name: &str, source: &str) -> Vec<u8> {
        let api = self.nvrtc.api();
        let name = CString::new(name).unwrap();
        let source = CString::new(source).unwrap();
        let options: Vec<*const c_char> = self.options.iter().map(|option| option.as_ptr()).collect();
        let mut program = ptr::null_mut();
        let mut size = 0;
        // SAFETY: this is the sequence that NVRTC documents, with buffers of the sizes that it asks for.
        unsafe {
            api.nvrtcCreateProgram.unwrap()(
                &mut program,
                source.as_ptr(),
                name.as_ptr(),
                0,
                ptr::null(),
                ptr::null(),
            );
            assert_eq!(
                api.nvrtcCompileProgram.unwrap()(program, options.len() as i32, options.as_ptr()).0,
                0
            );
            let outputs = [
                (api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog),
                (api.nvrtcGetPTXSize, api.nvrtcGetPTX),
                (api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN),
            ];
            let [_, _, cubin] = outputs.map(|(measure, fetch)| {
                measure.unwrap()(program, &mut size);
                let mut bytes = vec![0u8; size];
                fetch.unwrap()(program, bytes.as_mut_ptr().cast());
                bytes
            });
            api.nvrtcDestroyProgram.unwrap()(&mut program);
            cubin
        }
    }
}
