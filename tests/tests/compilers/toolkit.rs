//! Finding and installing toolkits.

use std::{env::consts::ARCH, ffi::OsString, fs, path::Path};

use rtc_core::{
    Nvrtc, Toolkit, Version,
    toolkit::{Component, Installer, Search, build_id, header_version},
};
use rtc_tests::{Need, Project, Suite, assert_error, linux_only};

pub(crate) fn register(suite: &mut Suite) {
    linux_only!("its folders have Linux's layout", suite.test(&[], every_layout_is_recognised));
    linux_only!(
        "its folders have Linux's layout",
        suite.test(&[], installs_are_found_where_clusters_and_containers_keep_them)
    );
    suite.test(&[Need::Program("python3")], an_install_ignores_the_users_python_environment);
    linux_only!(
        "its folders have Linux's layout",
        suite.test(&[], wheels_of_two_releases_are_named_with_the_cure)
    );
    linux_only!("its folders have Linux's layout", suite.test(&[], parts_of_two_releases_are_not_mixed));
    linux_only!(
        "its folders have Linux's layout",
        suite.test(&[], a_failed_search_says_where_it_looked_and_what_to_do)
    );
    linux_only!(
        "its folders have Linux's layout",
        suite.on(Suite::ONE, a_partial_environment_yields_to_a_complete_install)
    );
    suite.on(Suite::ALL, installed_toolkits_are_whole_and_identified);
    linux_only!("it needs a symbolic link", suite.on(Suite::ALL, nvrtc_finds_its_builtins_through_a_link));
    linux_only!("it runs `false`", suite.test(&[], a_failed_install_leaves_nothing));
    suite.test(&[Need::Program("python3")], an_install_runs_nothing_from_the_working_directory);
    suite.test(&[Need::Other("Windows", cfg!(windows))], every_layout_of_windows_is_recognised);
    suite.test(&[], the_default_install_suits_the_driver);
}

fn tree(files: &[&str]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for file in files.iter().map(|file| root.path().join(file.replace("ARCH", ARCH))) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    root
}

fn search(variables: &[(&str, &Path)]) -> Search {
    Search::new(|name| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, path)| OsString::from(path))
    })
}

fn every_layout_of_windows_is_recognised() {
    const INSTALLER: &str = "NVIDIA GPU Computing Toolkit/CUDA";
    let layouts = [
        ("ProgramFiles", &*format!("{INSTALLER}/v11.8/"), "bin", "nvvm/bin", "11.8", "112"),
        ("ProgramFiles", &*format!("{INSTALLER}/v13.0/"), "bin/x64", "nvvm/bin/x64", "13.0", "130"),
        ("CUDA_PATH", "", "bin", "nvvm/bin", "12.4", "120"),
        ("CONDA_PREFIX", "Library/", "bin", "nvvm/bin", "12.9", "120"),
        ("VIRTUAL_ENV", "Lib/site-packages/nvidia/cu13/", "bin/x86_64", "bin/x86_64", "13.5", "130"),
        (
            "APPDATA",
            "Python/Python312/site-packages/nvidia/",
            "cuda_nvrtc/bin",
            "cuda_nvcc/nvvm/bin",
            "12.1",
            "120",
        ),
    ];
    for (variable, below, nvrtc_dir, nvvm_dir, version, nvrtc) in layouts {
        let root = tree(&[
            &format!("{below}{nvrtc_dir}/nvrtc64_{nvrtc}_0.alt.dll"),
            &format!("{below}{nvrtc_dir}/nvrtc64_{nvrtc}_0.dll"),
            &format!("{below}{nvrtc_dir}/nvrtc-builtins64_{}.dll", version.replace('.', "")),
            &format!("{below}{nvvm_dir}/NVVM64_40_0.DLL"),
        ]);
        let all = search(&[(variable, root.path())]).all();
        let found = all.iter().find(|toolkit| toolkit.root().starts_with(root.path())).expect(variable);
        assert_eq!(found.version().to_string(), version);
        assert!(found.path(Component::Nvrtc).unwrap().ends_with(format!("nvrtc64_{nvrtc}_0.dll")));
        assert!(found.has(Component::Nvvm), "{variable}");
    }
}

fn every_layout_is_recognised() {
    let layouts = [
        ("12.4", "lib64", "libnvrtc.so.12", "nvvm/lib64", "nvvm/libdevice", "include"),
        (
            "13.0",
            "targets/ARCH-linux/lib",
            "libnvrtc.so.13",
            "nvvm/lib64",
            "nvvm/libdevice",
            "targets/ARCH-linux/include",
        ),
        (
            "11.8",
            "lib/ARCH-linux-gnu",
            "libnvrtc.so.11.2",
            "lib/ARCH-linux-gnu",
            "lib/nvidia-cuda-toolkit/libdevice",
            "include",
        ),
        (
            "13.5",
            "lib/python3.12/site-packages/nvidia/cu13/lib",
            "libnvrtc.so.13",
            "lib/python3.12/site-packages/nvidia/cu13/lib",
            "lib/python3.12/site-packages/nvidia/cu13/nvvm/libdevice",
            "lib/python3.12/site-packages/nvidia/cu13/include",
        ),
        (
            "12.9",
            "nvidia/cuda_nvrtc/lib",
            "libnvrtc.so.12",
            "nvidia/cuda_nvcc/nvvm/lib64",
            "nvidia/cuda_nvcc/nvvm/libdevice",
            "nvidia/cuda_runtime/include",
        ),
    ];
    for (version, lib, nvrtc, nvvm, libdevice, include) in layouts {
        let root = tree(&[
            &format!("{lib}/{nvrtc}"),
            &format!("{lib}/libnvrtc.alt.so.12"),
            &format!("{lib}/libnvrtc-builtins.so.{version}"),
            &format!("{nvvm}/libnvvm.so.4"),
            &format!("{libdevice}/libdevice.10.bc"),
            &format!("{include}/cuda_fp16.h"),
        ]);
        for variable in ["RTC_TOOLKIT", "CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"] {
            let toolkit = search(&[(variable, root.path())]).all().swap_remove(0);
            assert_eq!(toolkit.version().to_string(), version);
            assert!(toolkit.path(Component::Nvrtc).unwrap().ends_with(nvrtc));
            assert!(
                toolkit.has(Component::Nvvm)
                    && toolkit.has(Component::Libdevice)
                    && toolkit.header("cuda_fp16.h").is_some()
            );
        }
    }
}

fn installs_are_found_where_clusters_and_containers_keep_them() {
    for (libraries, variable, named) in [
        ("lib64", "CUDA_ROOT", ""),
        ("cuda/12.4/targets/ARCH-linux/lib", "NVHPC_ROOT", ""),
        ("lib64", "LD_LIBRARY_PATH", "lib64"),
        ("targets/ARCH-linux/lib", "LD_LIBRARY_PATH", "targets/ARCH-linux/lib"),
        ("nvidia/cuda_nvrtc/lib", "LD_LIBRARY_PATH", "nvidia/cuda_nvrtc/lib"),
        (".local/lib/python3.10/dist-packages/nvidia/cuda_nvrtc/lib", "HOME", ""),
    ] {
        let root = tree(&[
            &format!("{libraries}/libnvrtc.so.12"),
            &format!("{libraries}/libnvrtc-builtins.so.12.4"),
        ]);
        let found = search(&[(variable, &root.path().join(named.replace("ARCH", ARCH)))]).all();
        assert!(found.iter().any(|toolkit| toolkit.root().starts_with(&root)), "{libraries}");
    }
}

fn an_install_ignores_the_users_python_environment() {
    // With no index, getting as far as the search for the first wheel is success.
    let install = || {
        assert_error!(
            Installer::in_folder("toolkits").install(Version::new(13, 0)),
            "No matching distribution"
        )
    };
    rtc_tests::in_child(install, |command| {
        let folder = tempfile::tempdir().unwrap();
        let mut make = std::process::Command::new("python3");
        assert!(
            make.args(["-m", "venv", "--without-pip"])
                .arg(folder.path().join("venv"))
                .status()
                .unwrap()
                .success()
        );
        command.current_dir(&folder).env("RTC_PYTHON", "venv/bin/python").env("PIP_NO_INDEX", "1");
        command.envs([
            ("PIP_REQUIRE_VIRTUALENV", "1"),
            ("PIP_PREFIX", "prefix"),
            ("PIP_CONSTRAINT", "absent.txt"),
        ]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    });
}

fn parts_of_two_releases_are_not_mixed() {
    let root = tree(&[
        "lib/libnvrtc.so.12",
        "lib/libnvrtc-builtins.so.12.9",
        "lib/libnvrtc.so.13",
        "lib/libnvrtc-builtins.so.13.0",
        "lib/libnvJitLink.so.12",
    ]);
    let toolkit = Toolkit::at(root.path()).unwrap();
    assert!(toolkit.path(Component::Nvrtc).unwrap().ends_with("libnvrtc.so.13"));
    assert_error!(toolkit.path(Component::NvJitLink), "libnvJitLink.so", "your package manager");
}

fn a_failed_search_says_where_it_looked_and_what_to_do() {
    let empty = tree(&["lib/libnvrtc.so.13"]);
    let good = tree(&["lib/libnvrtc.so.13", "lib/libnvrtc-builtins.so.13.0"]);
    let failed = search(&[("RTC_TOOLKIT", empty.path()), ("CUDA_HOME", good.path())]).first();
    assert!(format!("{failed:?}").contains("Run `rtc toolkit install`"), "`main` would print no advice");
    assert_error!(failed, empty.path().display(), "no libnvrtc-builtins.so", "rtc toolkit install");
    assert_eq!(
        search(&[("CUDA_HOME", empty.path()), ("CUDA_PATH", good.path())]).first().unwrap().root(),
        good.path()
    );
}

fn a_partial_environment_yields_to_a_complete_install(_: &Toolkit) {
    let partial = tree(&["lib/libnvrtc.so.13", "lib/libnvrtc-builtins.so.13.0"]);
    assert!(search(&[("VIRTUAL_ENV", partial.path())]).first().unwrap().is_complete());
    let ranked = search(&[("VIRTUAL_ENV", partial.path())]).all_by_preference();
    assert!(ranked[0].is_complete() && ranked.iter().any(|toolkit| toolkit.root() == partial.path()));
}

fn installed_toolkits_are_whole_and_identified(toolkit: &Toolkit) {
    assert!(toolkit.is_complete());
    assert_eq!(header_version(&toolkit.include_dirs()[0]), Some(toolkit.version()));
    let ids = [Component::Nvrtc, Component::NvrtcBuiltins, Component::Nvvm, Component::Libdevice]
        .map(|part| build_id(toolkit.path(part).unwrap()).unwrap());
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), 4);
    let project = Project::new(toolkit);
    let mut bytes = fs::read(toolkit.path(Component::Libdevice).unwrap()).unwrap();
    assert_eq!(build_id(&project.write("copy", &bytes)).unwrap(), ids[3]);
    bytes[1000] ^= 1;
    assert_ne!(build_id(&project.write("copy", &bytes)).unwrap(), ids[3]);
}

fn nvrtc_finds_its_builtins_through_a_link(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let project = Project::new(toolkit);
        project.link("libnvrtc.so", toolkit.path(Component::Nvrtc).unwrap());
        let program = rtc_core::CudaProgram::new("k.cu", "__global__ void k() {}");
        open_nvrtc(project.path("libnvrtc.so"))
            .unwrap()
            .compile(&program, &rtc_core::NvrtcOptions::new(rtc_tests::SM80))
            .unwrap();
        assert_error!(open_nvrtc(toolkit.path(Component::Nvvm).unwrap()), "no function nvrtcVersion");
        assert_error!(open_nvrtc(project.write("text.so", "not a library")), "cannot load", "text.so");
    });
}

fn a_failed_install_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let install = || {
        let installer = Installer::in_folder(std::env::var_os("FOLDER").unwrap());
        assert_error!(installer.install(Version::new(12, 1)), "choose one of 11.8, 12.9, 13.0, 13.5");
        assert_error!(installer.install(Version::new(13, 0)), "false has no pip", "RTC_PYTHON");
    };
    let status = rtc_tests::in_child(install, |command| {
        command.env("FOLDER", folder.path()).env("RTC_PYTHON", "false").output().unwrap().status
    });
    assert!(status.success());
    assert_eq!(
        fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(),
        [".lock"]
    );
}

fn an_install_runs_nothing_from_the_working_directory() {
    let install =
        || assert_error!(Installer::in_folder("toolkits").install(Version::new(13, 0)), "pip failed");
    rtc_tests::in_child(install, |command| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("pip.py"), "").unwrap();
        let output = command
            .current_dir(&folder)
            .env("PIP_NO_INDEX", "1")
            .env("PIP_FIND_LINKS", folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    });
}

fn the_default_install_suits_the_driver() {
    for (driver, version) in [
        (None, "13.5"),
        (Some("13.0"), "13.0"),
        (Some("13.2"), "13.0"),
        (Some("12.2"), "12.9"),
        (Some("11.4"), "11.8"),
        (Some("14.0"), "13.5"),
    ] {
        assert_eq!(Installer::version_for(driver.map(|text| text.parse().unwrap())).to_string(), version);
    }
}

fn open_nvrtc(path: impl AsRef<std::path::Path>) -> rtc_core::Result<Nvrtc> {
    // SAFETY: these tests pass only NVIDIA's libraries, and files that are no library at all.
    unsafe { Nvrtc::open(path) }
}

fn wheels_of_two_releases_are_named_with_the_cure() {
    let wheels = |runtime: &str| {
        tree(&[
            "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
            "nvidia/cuda_nvrtc/lib/libnvrtc-builtins.so.12.4",
            "nvidia_nvjitlink_cu12-12.9.86.dist-info/RECORD",
            "nvidia_cuda_runtime-13.0.96.dist-info/RECORD",
            &format!("nvidia_cuda_runtime_cu12-{runtime}.dist-info/RECORD"),
        ])
    };
    let matched = wheels("12.4.127");
    let toolkit = Toolkit::at(matched.path()).unwrap();
    assert_eq!(toolkit.mixed_releases(), None);
    assert_error!(
        toolkit.path(Component::NvFatbin),
        "cuda-toolkit[nvfatbin]==12.4.*",
        "rtc toolkit install 12.9`"
    );
    assert_error!(toolkit.path(Component::Nvcc), "no wheel of this release", "rtc toolkit install 13.0`");
    let mixed = wheels("12.8.90");
    let mixture = Toolkit::at(mixed.path()).unwrap().mixed_releases().unwrap();
    assert!(
        mixture.contains("nvidia-cuda-runtime-cu12 is of CUDA 12.8") && mixture.contains("[cudart]==12.4.*")
    );
}
