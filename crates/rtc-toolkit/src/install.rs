//! Installs a toolkit from NVIDIA's wheels.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{
    Component, Error, Toolkit, Version, layout,
    package::{INSTALLABLE, Package},
    sys,
};

/// What to tell the user before installing.
pub const LICENCE_NOTICE: &str = "These are NVIDIA's own packages. NVIDIA's CUDA licence (EULA) applies to them; \
    its text is installed in each package's .dist-info folder.";

/// pip requirement files, oldest release first. Each ends with cuRAND, which is optional.
const PINS: [(Version, &str); 4] = [
    (INSTALLABLE[0], include_str!("../pins/11.8.txt")),
    (INSTALLABLE[1], include_str!("../pins/12.9.txt")),
    (INSTALLABLE[2], include_str!("../pins/13.0.txt")),
    (INSTALLABLE[3], include_str!("../pins/13.5.txt")),
];

const STAGING_PREFIX: &str = ".staging-";

/// Installs NVIDIA's wheels, pinned by version and hash. It runs pip, so the user's index settings apply.
#[derive(Clone, Debug)]
pub struct Installer {
    folder: PathBuf,
    curand: bool,
}

impl Installer {
    /// An installer for the per-user folder that the search knows, by default `~/.local/share/rtc/toolkits`, or
    /// `%LOCALAPPDATA%\rtc\toolkits` on Windows.
    ///
    /// # Errors
    /// [`Error::Install`] if there is no home folder.
    pub fn new() -> Result<Self, Error> {
        let base = etcetera::choose_base_strategy().map_err(|error| Error::Install(error.to_string()))?;
        Ok(Self::in_folder(sys::data_dir(&base).join("rtc").join("toolkits")))
    }

    /// An installer that keeps one folder for each version in `folder`.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self { folder: std::path::absolute(&folder).unwrap_or(folder), curand: false }
    }

    /// Also installs cuRAND, for its device header.
    pub fn with_curand(self, curand: bool) -> Self {
        Self { curand, ..self }
    }

    /// The folder that holds the installs.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The versions that can be installed, oldest first.
    pub fn versions() -> impl DoubleEndedIterator<Item = Version> {
        PINS.into_iter().map(|(version, _)| version)
    }

    /// The newest installable version whose PTX and cubins a driver for CUDA `driver` loads, else one of
    /// its major release, whose cubins it loads. Without a driver, the newest.
    pub fn version_for(driver: Option<Version>) -> Version {
        let Some(driver) = driver else { return PINS[PINS.len() - 1].0 };
        let rank = |version: &Version| (version.major, *version <= driver, version.minor);
        Self::versions().filter(|version| version.major <= driver.major).max_by_key(rank).unwrap_or(PINS[0].0)
    }

    /// The install of `version`, if it is there with all that this installer would add.
    pub fn installed(&self, version: Version) -> Option<Toolkit> {
        let toolkit = Toolkit::at(self.folder.join(version.to_string())).ok()?;
        let lacks_nvcc =
            Package::of(Component::Nvcc, version).exists_in(version) && !toolkit.has(Component::Nvcc);
        let whole = toolkit.is_complete()
            && !lacks_nvcc
            && (!self.curand || toolkit.header("curand_kernel.h").is_some());
        whole.then_some(toolkit)
    }

    /// The wheels of `version` as a requirements file for pip, with their hashes on every system.
    ///
    /// # Errors
    /// [`Error::NotInstallable`] for a version that is not among the [`versions`](Self::versions).
    pub fn requirements(&self, version: Version) -> Result<&'static str, Error> {
        let (_, pins) =
            PINS.iter().find(|(pinned, _)| *pinned == version).ok_or(Error::NotInstallable(version))?;
        Ok(if self.curand { pins } else { pins.split("nvidia-curand").next().unwrap_or(pins) })
    }

    /// Installs `version` unless it is there. Other processes never see a part of it.
    ///
    /// # Errors
    /// [`Error::NotInstallable`], [`Error::Install`] if Python or pip fails, [`Error::Io`] if the folder cannot be
    /// written, and [`Error::Unsupported`].
    pub fn install(&self, version: Version) -> Result<Toolkit, Error> {
        let pins = self.requirements(version)?;
        if let Some(toolkit) = self.installed(version) {
            return Ok(toolkit);
        }
        if let Some(reason) = sys::UNSUPPORTED {
            return Err(Error::Unsupported(reason.to_owned()));
        }
        let in_folder = Error::io(&self.folder);
        fs::create_dir_all(&self.folder).map_err(&in_folder)?;
        let lock = File::create(self.folder.join(".lock")).map_err(&in_folder)?;
        // Where the file system has no locks, two installers may both download, and one replaces the other.
        let is_alone = lock.lock().is_ok();
        if let Some(toolkit) = self.installed(version) {
            return Ok(toolkit);
        }
        // Under the lock, any staging folder is what a killed installer left.
        for name in layout::names_in(&self.folder).filter(|name| is_alone && name.starts_with(STAGING_PREFIX))
        {
            fs::remove_dir_all(self.folder.join(name)).map_err(&in_folder)?;
        }

        let staging =
            tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(&self.folder).map_err(&in_folder)?;
        let requirements = staging.path().join("requirements.txt");
        let wheels = staging.path().join("wheels");
        fs::write(&requirements, pins).map_err(&in_folder)?;
        pip_install(&requirements, &wheels, staging.path())?;
        Toolkit::at(&wheels)?;

        let destination = self.folder.join(version.to_string());
        if destination.exists() {
            fs::rename(&destination, staging.path().join("replaced")).map_err(&in_folder)?;
        }
        fs::rename(&wheels, &destination).map_err(&in_folder)?;
        Toolkit::at(destination)
    }
}

/// The user's Python or, if that is of a virtual environment without pip, as uv's are, the one behind it.
fn python_with_pip(scratch: &Path) -> Result<PathBuf, Error> {
    const FIND: &str = "import importlib.util, sys; \
        print(sys.executable if importlib.util.find_spec('pip') else sys._base_executable)";
    const CURE: &str = "Install Python with pip, or name one with RTC_PYTHON";
    let mut python = PathBuf::from(env::var_os("RTC_PYTHON").unwrap_or_else(|| sys::PYTHON.into()));
    if python.components().count() > 1 {
        python = std::path::absolute(&python).map_err(Error::io(&python))?;
    }
    let run = |python: &Path, arguments: [&str; 2]| {
        let output = Command::new(python)
            .args(arguments)
            .env("PYTHONIOENCODING", "utf-8")
            .current_dir(scratch)
            .stdin(Stdio::null())
            .output();
        let output = output
            .map_err(|error| Error::Install(format!("cannot run {}: {error}. {CURE}", python.display())))?;
        if !output.status.success() {
            let printed = String::from_utf8_lossy(&output.stderr);
            let cause = printed.lines().last().unwrap_or_default();
            return Err(Error::Install(format!(
                "{} has no pip that works ({cause}). {CURE}",
                python.display()
            )));
        }
        Ok(output.stdout)
    };
    let found = PathBuf::from(String::from_utf8_lossy(&run(&python, ["-c", FIND])?).trim_end());
    run(&found, ["-c", "import pip"]).map(|_| found)
}

fn pip_install(requirements: &Path, target: &Path, scratch: &Path) -> Result<(), Error> {
    let python = python_with_pip(scratch)?;
    let output = Command::new(&python)
        .args(["-m", "pip", "install", "--quiet", "--no-input", "--no-user", "--no-deps", "--no-compile"])
        .args(["--only-binary=:all:", "--require-hashes", "--requirement"])
        .arg(requirements)
        .arg("--target")
        .arg(target)
        // These concern the user's own environment, and this install is none of it.
        .env("PIP_REQUIRE_VIRTUALENV", "false")
        .env_remove("PIP_PREFIX")
        .env_remove("PIP_ROOT")
        .env_remove("PIP_CONSTRAINT")
        // pip unpacks in the temporary folder first, which is often too small for these wheels.
        .env("TMPDIR", scratch)
        // Python would take a `pip.py` in the user's working directory for pip.
        .current_dir(scratch)
        .stdin(Stdio::null())
        .output()
        .map_err(Error::io(&python))?;
    if output.status.success() {
        return Ok(());
    }
    Err(Error::Install(format!("pip failed:\n{}", String::from_utf8_lossy(&output.stderr).trim_end())))
}
