//! Runs tests on each toolkit, and reports those that cannot run here as ignored.
//!
//! `RTC_TEST_REQUIRE` lists the needs (`toolkits` or one such as `cuda-13.0`, `gpu`, `corpus`, `programs`) whose
//! absence is a failure instead.
//! `RTC_TEST_TOOLKIT` names the folder of another release, on which the tests for every toolkit then run too.

use std::{
    cell::RefCell,
    env, fs,
    process::{Command, ExitCode, Output},
};

use libtest_mimic::{Arguments, Completion, Trial};
use rtc_core::{
    Toolkit, Version,
    toolkit::{Component, Installer},
};

/// Marks a child, and names the file by which it shows that it found its test. One that finds none succeeds too.
const CHILD: &str = "RTC_TEST_CHILD";

thread_local! {
    static NAME: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Something that a test cannot run without.
#[derive(Clone, Copy)]
pub enum Need {
    /// The pinned toolkit of a version.
    Toolkit(Version),
    /// A GPU.
    Gpu,
    /// The third-party sources that `cargo xtask corpus` downloads.
    Corpus,
    /// A program on `PATH`.
    Program(&'static str),
    /// Anything else, under the name by which it can be required.
    Other(&'static str, bool),
}

impl Need {
    /// For a test of the nvcc front end.
    pub const NVCC: Self = Self::Other("the nvcc front end, which only Linux has", cfg!(unix));

    fn name(self) -> String {
        match self {
            Self::Toolkit(version) => format!("cuda-{version}"),
            Self::Program(name) => name.to_owned(),
            _ => self.class().0.to_owned(),
        }
    }

    fn class(self) -> (&'static str, bool) {
        match self {
            Self::Toolkit(version) => ("toolkits", installed(version).is_some()),
            Self::Gpu => ("gpu", rtc_driver::System::query().is_ok_and(|system| !system.gpus.is_empty())),
            Self::Corpus => ("corpus", crate::corpus_dir().join("candle-kernels").is_dir()),
            Self::Program(name) => (
                "programs",
                env::split_paths(&env::var_os("PATH").unwrap_or_default())
                    .any(|dir| dir.join(name).is_file()),
            ),
            Self::Other(class, is_met) => (class, is_met),
        }
    }
}

fn installed(version: Version) -> Option<Toolkit> {
    Installer::new().ok()?.with_curand(true).installed(version)
}

fn other_toolkit() -> Option<Toolkit> {
    env::var_os("RTC_TEST_TOOLKIT").map(|root| Toolkit::at(root).unwrap())
}

/// The pinned toolkit of a version, such as `"13.0"`.
pub fn toolkit(version: &str) -> Toolkit {
    installed(version.parse().unwrap()).expect("run `cargo xtask test`, which installs the toolkits")
}

/// The tests of one executable.
#[derive(Default)]
pub struct Suite(Vec<Trial>);

fn name_of<F>(_: &F) -> &'static str {
    std::any::type_name::<F>().split_once("::").map_or("", |(_, path)| path)
}

fn trial(name: String, needs: &[Need], test: impl FnOnce() + Send + 'static) -> Trial {
    let required = env::var("RTC_TEST_REQUIRE").unwrap_or_default();
    let unmet: Vec<_> = needs.iter().copied().filter(|need| !need.class().1).collect();
    let is_required =
        |need: &Need| required.split(',').any(|name| name == need.class().0 || name == need.name());
    // A test that is skipped for one need does not fail for another.
    let missing = unmet.first().filter(|_| unmet.iter().all(is_required));
    let failure = missing.map(|need| format!("`{}` is required and absent", need.name()));
    Trial::ignorable_test(name.clone(), move || {
        failure.map_or(Ok(()), Err)?;
        if let Some(need) = unmet.first() {
            return Ok(Completion::ignored_with(format!("it needs {}", need.name())));
        }
        NAME.set(name);
        test();
        Ok(Completion::Completed)
    })
}

/// A test on the pinned toolkit of a version.
fn trial_on(version: &str, needs: &[Need], test: impl Fn(&Toolkit) + Send + 'static) -> Trial {
    let needs = [&[Need::Toolkit(version.parse().unwrap())], needs].concat();
    let version = version.to_owned();
    trial(format!("{}@{version}", name_of(&test)), &needs, move || test(&toolkit(&version)))
}

impl Suite {
    /// Reports a test of a module as one that makes no sense on this system.
    pub fn skip(&mut self, module: &str, test: &str, reason: &'static str) {
        let name = format!("{}::{test}", module.split_once("::").map_or("", |(_, path)| path));
        self.0.push(Trial::ignorable_test(name, move || Ok(Completion::ignored_with(reason))));
    }

    /// Adds a test that runs once.
    pub fn test(&mut self, needs: &[Need], test: impl FnOnce() + Send + 'static) -> &mut Self {
        self.0.push(trial(name_of(&test).to_owned(), needs, test));
        self
    }

    /// Adds a test that runs on each of these toolkits.
    pub fn on(&mut self, versions: &[&str], test: impl Fn(&Toolkit) + Copy + Send + 'static) -> &mut Self {
        self.on_with(versions, &[], test)
    }

    /// Adds a test that runs on each of these toolkits and has further needs.
    pub fn on_with(
        &mut self,
        versions: &[&str],
        needs: &[Need],
        test: impl Fn(&Toolkit) + Copy + Send + 'static,
    ) -> &mut Self {
        let mut all_needs = needs.to_vec();
        all_needs.extend((versions == Self::WITH_NVCC).then_some(Need::NVCC));
        self.0.extend(versions.iter().map(|version| trial_on(version, &all_needs, test)));
        match other_toolkit() {
            Some(other)
                if versions == Self::ALL
                    || versions == Self::MODERN && other.version() >= Version::new(12, 9)
                    || versions == Self::WITH_NVCC && other.has(Component::Nvcc) =>
            {
                self.on_other(other, needs, test)
            }
            _ => self,
        }
    }

    /// Adds a slow test for these toolkits. It runs on [one](Self::ONE), and on the others with `--include-ignored`.
    pub fn on_one_by_default(
        &mut self,
        versions: &[&str],
        test: impl Fn(&Toolkit) + Copy + Send + 'static,
    ) -> &mut Self {
        let first = self.0.len();
        self.on(versions, test);
        // After these comes the one that `RTC_TEST_TOOLKIT` names, which always runs.
        let is_ignored = versions.iter().map(|version| !Self::ONE.contains(version)).chain([false]);
        let added = self.0.split_off(first).into_iter().zip(is_ignored);
        self.0.extend(added.map(|(trial, is_ignored)| trial.with_ignored_flag(is_ignored)));
        self
    }

    /// Adds a test for the modern toolkits, and for any other that has `part`.
    pub fn on_those_with(
        &mut self,
        part: Component,
        test: impl Fn(&Toolkit) + Copy + Send + 'static,
    ) -> &mut Self {
        match other_toolkit().filter(|other| other.has(part) && other.version() < Version::new(12, 9)) {
            Some(older) => self.on_other(older, &[], test),
            None => self,
        }
        .on(Self::MODERN, test)
    }

    fn on_other(
        &mut self,
        other: Toolkit,
        needs: &[Need],
        test: impl Fn(&Toolkit) + Send + 'static,
    ) -> &mut Self {
        self.0.push(trial(format!("{}@{}", name_of(&test), other.version()), needs, move || test(&other)));
        self
    }

    /// Runs them as `cargo test` expects.
    pub fn run(self) -> ExitCode {
        libtest_mimic::run(&Arguments::from_args(), self.0).exit_code()
    }

    /// Every supported toolkit.
    pub const ALL: &[&str] = &["11.8", "12.9", "13.0", "13.5"];
    /// Those with nvJitLink, nvFatbin, NVRTC's own precompiled headers and cancellation.
    pub const MODERN: &[&str] = &["12.9", "13.0", "13.5"];
    /// Those whose wheels have nvcc, for tests of that front end.
    pub const WITH_NVCC: &[&str] = &["13.5", "13.0"];
    /// One, for what does not depend on the release.
    pub const ONE: &[&str] = &["13.0"];
}

/// Runs the present test again in a process of its own, where this call runs `body` and exits.
/// `drive` gets the command for that process, and must start it.
pub fn in_child<T>(body: impl FnOnce(), drive: impl FnOnce(&mut Command) -> T) -> T {
    if let Some(proof) = env::var_os(CHILD) {
        fs::write(proof, "").unwrap();
        body();
        std::process::exit(0);
    }
    let folder = tempfile::tempdir().unwrap();
    let proof = folder.path().join("began");
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([
        "--exact",
        &NAME.with_borrow(String::clone),
        "--include-ignored",
        "--test-threads=1",
        "--format=terse",
    ]);
    let result = drive(command.env(CHILD, &proof));
    assert!(proof.exists(), "no child ran the test's body");
    result
}

impl Suite {
    /// Runs `body` in a process of its own, which must succeed, for a test that changes or watches the whole process.
    pub fn isolated(body: impl FnOnce()) -> Output {
        let output = in_child(body, |command| command.output().unwrap());
        assert!(
            output.status.success(),
            "{}\n{}{}",
            output.status,
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        output
    }
}
