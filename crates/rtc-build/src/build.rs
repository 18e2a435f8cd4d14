//! The builder that a build script calls.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

use rtc_jit::{
    Arch, Config, Engine, Output, Version,
    files::{self, FileOptions, Source},
};

use crate::{
    Error,
    cargo::Directives,
    compiled_file::CompiledFile,
    generate::{self, Generator},
    identifier::Scope,
    targets::{self, ARCHS_VARIABLE},
    watch,
};

/// A set of files and how to compile them.
#[derive(Clone, Debug, Default)]
pub struct Build {
    files: Vec<PathBuf>,
    archs: Vec<Arch>,
    /// The include folders and the macros.
    preprocessor: FileOptions,
    /// Pairs of a file and a name expression.
    instances: Vec<(PathBuf, String)>,
    types: Vec<(String, String)>,
    uses_nvrtc: bool,
    nvcc_options: Vec<String>,
    nvrtc_options: Vec<String>,
    omits_ptx: bool,
    splits: bool,
    config: Config,
}

impl Build {
    /// No files yet, for the common GPUs from `sm_75` on.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a `.cu`, `.ll`, `.bc` or `.ptx` file.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        self.files([path])
    }

    /// Adds files.
    pub fn files(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.files.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Adds targets, in place of the default ones. The variable `RTC_ARCHS` replaces either.
    pub fn archs(mut self, archs: impl IntoIterator<Item = Arch>) -> Self {
        self.archs.extend(archs);
        self
    }

    /// Whether to add PTX for the oldest and the newest target, which any other GPU from the oldest on compiles at
    /// run time. The default is to add it.
    pub fn ptx_fallback(self, on: bool) -> Self {
        Self { omits_ptx: !on, ..self }
    }

    /// Adds a folder to search for headers.
    pub fn include_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.preprocessor.include_dirs.push(dir.into());
        self
    }

    /// Defines a macro.
    pub fn define(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.preprocessor.defines.push((name.to_owned(), value.to_string()));
        self
    }

    /// Adds options for nvcc, in its own spelling. They apply to the `.cu` files.
    pub fn nvcc_options(mut self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.nvcc_options.extend(options.into_iter().map(Into::into));
        self
    }

    /// Compiles the `.cu` files with NVRTC instead of nvcc. The build then needs no host C++ compiler, and the
    /// files must be device code only. On Windows this is the default.
    pub fn nvrtc(self) -> Self {
        Self { uses_nvrtc: true, ..self }
    }

    /// Adds options for [NVRTC](Self::nvrtc), in its own spelling. They apply to the `.cu` files.
    pub fn nvrtc_options(mut self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.nvrtc_options.extend(options.into_iter().map(Into::into));
        self
    }

    /// Instantiates a kernel template of one of the files.
    pub fn instantiate(mut self, file: impl Into<PathBuf>, expression: impl Into<String>) -> Self {
        self.instances.push((file.into(), expression.into()));
        self
    }

    /// Names the Rust type for a C++ one, as a path such as `crate::Params`. A struct is otherwise passed as
    /// bytes, and a pointer to one as a buffer of bytes.
    pub fn map_type(mut self, cpp: &str, rust: &str) -> Self {
        self.types.push((cpp.to_owned(), rust.to_owned()));
        self
    }

    /// Spreads the kernels of large modules over the cores, by link-time optimisation. It is off by default
    /// because the code can differ from a whole-module compile's.
    pub fn split_large_modules(self, splits: bool) -> Self {
        Self { splits, ..self }
    }

    /// Replaces the engine's settings.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Compiles the files into `$OUT_DIR/<name>.rs`. Errors are shown by cargo, and fail the build.
    pub fn compile(self, name: &str) {
        if let Err(error) = self.try_compile(name) {
            let mut directives = Directives::default();
            directives.show("error", &error.to_string());
            directives.print();
        }
    }

    /// The same, but an error is the caller's to handle.
    ///
    /// # Errors
    /// Those of [`compile_into`](Self::compile_into), and [`Error::Usage`] outside a build script.
    pub fn try_compile(mut self, name: &str) -> Result<(), Error> {
        let out_dir = env::var_os("OUT_DIR")
            .ok_or_else(|| Error::Usage("OUT_DIR is not set: this is not a build script".to_owned()))?;
        // SAFETY: cargo passed these descriptors to this build script, and nothing has closed them.
        if let Some(client) = unsafe { jobserver::Client::from_env() } {
            self.config = self.config.jobserver(client);
        }
        let mut directives = Directives::default();
        let built = self.run(Path::new(&out_dir), name, &mut directives);
        directives.print();
        built
    }

    /// Compiles into `<out_dir>/<name>.rs` outside a build script, and returns the lines that cargo would be told.
    ///
    /// # Errors
    /// [`Error::Rejected`] with an error for each file that failed, [`Error::Engine`] if there is no toolkit,
    /// [`Error::Usage`] if the settings contradict each other, and [`Error::Write`].
    pub fn compile_into(self, out_dir: &Path, name: &str) -> Result<Vec<String>, Error> {
        let mut directives = Directives::default();
        self.run(out_dir, name, &mut directives).map(|()| directives.0)
    }

    fn run(mut self, out_dir: &Path, name: &str, directives: &mut Directives) -> Result<(), Error> {
        self.uses_nvrtc |= !crate::sys::HAS_NVCC && self.nvcc_options.is_empty();
        let nvcc_variables = files::nvcc_variables().filter(|_| !self.uses_nvrtc);
        directives.watch_environment(nvcc_variables.chain([ARCHS_VARIABLE]));
        for file in &self.files {
            directives.watch(file);
        }
        self.check(name)?;
        let engine = self.config.clone().build()?;
        let archs = targets::choose(&self.archs, !self.omits_ptx, engine.toolkit().version())?;
        let results =
            files::for_each(&engine, &self.files, |_, file| self.compile_file(&engine, file, &archs));
        let errors: Vec<_> = results.iter().filter_map(|result| result.as_ref().err().cloned()).collect();
        if !errors.is_empty() {
            return Err(Error::Rejected(errors));
        }
        let compiled_files: Vec<_> = results.into_iter().flatten().collect();
        watch::report(
            engine.toolkit(),
            &compiled_files,
            &out_dir.join(format!("{name}.absent")),
            directives,
        )?;
        for (cpp, _) in &self.types {
            if !compiled_files.iter().any(|file| generate::takes(file, cpp)) {
                directives.show("warning", &format!("map_type names `{cpp}`, which no kernel takes"));
            }
        }
        self.write(&compiled_files, out_dir, name, engine.toolkit().version())
    }

    /// Writes the images, and the Rust source that includes them.
    fn write(
        &self,
        compiled_files: &[CompiledFile],
        out_dir: &Path,
        name: &str,
        toolkit: Version,
    ) -> Result<(), Error> {
        let out_dir = std::path::absolute(out_dir).unwrap_or(out_dir.to_owned());
        let mut scope = Scope::default();
        let mut text = "// Generated by rtc-build.\n".to_owned();
        for (file, compiled) in self.files.iter().zip(compiled_files) {
            let module = scope.identifier(&file.file_stem().unwrap_or_default().to_string_lossy());
            let mut paths = Vec::new();
            for (index, image) in compiled.fatbins.images.iter().enumerate() {
                let path = out_dir.join(format!("{name}.{module}.{index}.fatbin"));
                write_if_changed(&path, image.artifacts()[0].as_bytes())?;
                let path = path.to_str().ok_or_else(|| Error::Usage("OUT_DIR is not UTF-8".to_owned()))?;
                paths.push(path.to_owned());
            }
            let source = file.file_name().unwrap_or_default().to_string_lossy();
            text += "\n";
            text += &Generator { types: &self.types, toolkit }.module(&module, &source, compiled, &paths);
        }
        write_if_changed(&out_dir.join(format!("{name}.rs")), text.as_bytes())
    }

    fn check(&self, name: &str) -> Result<(), Error> {
        let is_path = |rust: &str| {
            rust.trim_start_matches("::")
                .split("::")
                .all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'))
        };
        let mistake = if name.is_empty() || name.contains(std::path::is_separator) {
            format!("`{name}` is not a file name")
        } else if let Some((file, _)) =
            self.instances.iter().find(|(file, _)| !self.files.iter().any(|added| is_same(added, file)))
        {
            format!("a template is to be instantiated in {}, which is not among the files", file.display())
        } else if let Some((_, rust)) = self.types.iter().find(|(_, rust)| !is_path(rust)) {
            format!("`{rust}` is not the path of a Rust type; give anything else an alias")
        } else if !self.uses_nvrtc && !self.nvrtc_options.is_empty() {
            "`nvrtc_options` are given, but the build uses nvcc: call `nvrtc()`, or give `nvcc_options`"
                .to_owned()
        } else if self.uses_nvrtc && !self.nvcc_options.is_empty() {
            "`nvcc_options` are given, but `nvrtc()` makes the build use NVRTC".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Usage(mistake))
    }

    fn compile_file(&self, engine: &Engine, file: &Path, archs: &[Arch]) -> rtc_jit::Result<CompiledFile> {
        let (name, bytes) = rtc_jit::core::read_file(file)?;
        let instances: Vec<_> = self
            .instances
            .iter()
            .filter(|(owner, _)| is_same(owner, file))
            .map(|(_, name)| name.clone())
            .collect();
        let source = Source::new(&name, &bytes, &instances)?;
        let mut options = FileOptions::default();
        if matches!(source, Source::Cuda(_)) {
            let raw_options = [&self.nvcc_options[..], &self.nvrtc_options].concat();
            options = FileOptions {
                uses_nvcc: !self.uses_nvrtc,
                declares_kernels: true,
                raw_options,
                ..self.preprocessor.clone()
            };
        }
        let fatbins = if self.splits {
            options.compile_to_split_fatbins(engine, &source, archs)?
        } else {
            options.compile_to_fatbin(engine, &source, archs)?
        };
        Ok(CompiledFile::new(engine, &source, &options, fatbins))
    }
}

/// Whether two spellings, such as `./k.cu` and `k.cu`, are of one path.
fn is_same(a: &Path, b: &Path) -> bool {
    a == b || std::path::absolute(a).is_ok_and(|a| std::path::absolute(b).is_ok_and(|b| a == b))
}

/// An unchanged file keeps its time, so that rustc has nothing to do.
fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    fs::write(path, bytes).map_err(|source| Error::Write { path: path.to_owned(), source })
}
