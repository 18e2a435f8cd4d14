//! Each command once, without a shell, as on every system.

use std::{fs, process::Command};

use rtc_jit::{Toolkit, core::Artifact};
use rtc_tests::{Project, Suite, machine_code, ptx};
use serde_json::Value;

use crate::RTC;

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::MODERN, every_command_runs);
}

fn every_command_runs(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    // The words of a line are separated by spaces, and each `/` becomes the system's separator.
    let rtc = |line: &str, status: i32| {
        let output = Command::new(RTC)
            .args(line.replace('/', std::path::MAIN_SEPARATOR_STR).split(' '))
            .current_dir(project.path(""))
            .env("RTC_TOOLKIT", toolkit.root())
            .env("RTC_CACHE_DIR", project.path("cache"))
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "`{line}`: {said}");
        said
    };
    let is_cached = |line: &str| serde_json::from_str::<Value>(&rtc(line, 0)).unwrap()["cached"] == true;
    project
        .write("quellé/k.cu", "#include <f.h>\r\nextern \"C\" __global__ void k(int* p) { *p = f(); }\r\n");
    project.write("inc/f.h", "__device__ int f();");
    project.write("f.cu", "__device__ int f() { return 7; }");
    project.write("add.ptx", ptx("1.0"));
    project.write("bad.cu", "\n__global__ void k() { nothing(); }");

    let compile = "compile quellé/k.cu -I inc --arch sm_80 --out-dir out/deep --json -- -rdc=true";
    assert!(!is_cached(compile) && is_cached(compile));
    rtc("compile f.cu --arch sm_80 -- -rdc=true", 0);
    rtc("link out/deep/k.cubin f.cubin -o linked.cubin", 0);
    assert!(machine_code(Artifact::from_file(project.path("linked.cubin")).unwrap()).contains_key("k"));
    rtc("compile add.ptx --arch sm_80 --arch sm_90 --emit fatbin", 0);
    assert!(rtc("inspect add.fatbin", 0).contains("sm_90"));
    assert!(rtc("compile bad.cu --arch sm_80", 1).contains("bad.cu:2"));
    assert!(rtc("compile f.cu --arch sm_80 -o inc/../f.cu", 2).contains("overwrite"));

    assert!(rtc("compile f.cu -arch=sm_86", 2).contains("write `--arch sm_86`"));
    project.write("ptx.cu", ptx("1.0"));
    assert!(rtc("compile ptx.cu --arch sm_80", 1).contains("--stdin-name k.ptx"));

    rtc("cache export all.rtc", 0);
    fs::remove_dir_all(project.path("cache")).unwrap();
    rtc("cache import all.rtc", 0);
    assert!(is_cached(compile));
    rtc("cache verify", 0);
    rtc("cache clear", 0);
    assert!(!is_cached(compile));
    assert!(rtc("toolkit list", 0).contains(&toolkit.version().to_string()));
    assert!(rtc("doctor", 0).contains("compiled a kernel"));
}
