//! NVRTC.

use std::{thread, time::Duration};

use rtc_core::{
    Arch, ArtifactKind, Compiler, CudaProgram, Error, Features, Log, Nvrtc, NvrtcOptions, Output, Template,
    Toolkit, Version,
    compilation_output::PchOutcome,
    diagnostics::Severity,
    hooks::{Cancel, Hooks},
    options::Math,
};
use rtc_tests::{Project, SM80, Suite, assert_error, case, stored_value};

use crate::compile;

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, a_missing_header_of_the_toolkit_gets_advice_that_works);
    suite.on(Suite::ALL, an_output_holds_only_what_was_produced);
    suite.on(&["13.5"], tile_code_and_bundled_headers);
    suite.on(Suite::ALL, name_expressions);
    suite.on(Suite::ALL, errors_read_like_a_compilers);
    suite.on(Suite::MODERN, columns_count_characters);
    suite.on(Suite::ALL, dead_ends_get_advice);
    suite.on(Suite::ALL, text_is_decoded_and_names_are_made_safe);
    suite.on(Suite::ALL, fast_math_really_is);
    suite.on(Suite::MODERN, a_compile_can_be_cancelled);
    suite.on(Suite::MODERN, precompiled_headers_never_go_stale);
}

fn sm80() -> NvrtcOptions {
    NvrtcOptions::new(SM80)
}

fn kinds(output: &impl Output) -> Vec<ArtifactKind> {
    output.artifacts().iter().map(|artifact| artifact.kind()).collect()
}

fn an_output_holds_only_what_was_produced(toolkit: &Toolkit) {
    let source = case("empty-output/k.cu");
    let nvrtc = Nvrtc::load(toolkit).unwrap();
    assert_eq!(nvrtc.cuda_version(), toolkit.version());
    let real = compile(toolkit, &source, sm80()).unwrap();
    assert_eq!(kinds(&real), [ArtifactKind::Cubin, ArtifactKind::Ptx]);
    assert!(!real.ptx().unwrap().as_text().unwrap().contains('\0'));
    let cubin = real.cubin().unwrap();
    assert_eq!((cubin.arch(), cubin.producer()), (Some(SM80), Some(toolkit.version())));
    let mut buffer = vec![0; cubin.as_bytes().len() + 1];
    assert_eq!(cubin.copy_to(&mut buffer).unwrap(), buffer.len() - 1);
    assert!(buffer.starts_with(&cubin.clone().into_bytes()));
    assert_error!(cubin.copy_to(&mut [0; 8]), "the buffer only 8");

    assert_error!(
        compile(toolkit, &source, NvrtcOptions::new(SM80.to_virtual())).unwrap().cubin(),
        "k.cu was compiled to PTX, not to cubin"
    );
    assert_eq!(kinds(&compile(toolkit, &source, sm80().lto(true)).unwrap()), [ArtifactKind::LtoIr]);
    if toolkit.version() >= Version::new(12, 4) {
        assert_eq!(kinds(&compile(toolkit, &source, sm80().syntax_only(true)).unwrap()), []);
    }
    let optix = compile(toolkit, "extern \"C\" __global__ void __raygen__k() {}", sm80().optix_ir(true));
    if nvrtc.has_optix_ir() {
        assert_eq!(kinds(&optix.unwrap()), [ArtifactKind::OptixIr]);
    } else {
        assert_error!(optix, "`--optix-ir` needs NVRTC from CUDA 12.0", "from 11.8");
        assert_error!(nvrtc.pch_heap_size(), "needs NVRTC from CUDA 12.8");
    }
}

fn tile_code_and_bundled_headers(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let nvrtc = Nvrtc::load(toolkit).unwrap();
    assert!(nvrtc.has_tile_ir() && nvrtc.has_bundled_headers());
    let options = NvrtcOptions::new(Arch::sm(100)).tile(true).standard(rtc_core::options::Standard::Cpp20);
    assert!(compile(toolkit, "__tile_global__ void k(int* p) { *p = 1; }", options).unwrap().has_tile_ir());
    compile(toolkit, case("toolkit-headers/half.cu"), sm80().bundled_headers(project.path("headers")))
        .unwrap();
}

fn name_expressions(toolkit: &Toolkit) {
    let nvrtc = Nvrtc::load(toolkit).unwrap();
    let program = CudaProgram::new("k.cu", case("name-expressions/k.cu"));
    let named = program
        .clone()
        .name_expression("fill<float,4>")
        .name_expression("&table")
        .name_expression(Template::new("fill").ty::<u8>().value(-2));
    let output = nvrtc.compile(&named, &sm80()).unwrap();
    assert_eq!(output.lowered_name(" fill < float, 4 >").unwrap(), "_Z4fillIfLi4EEvPT_");
    assert_eq!(output.lowered_name("&table").unwrap(), "table");
    assert_eq!(output.lowered_name("fill<unsigned  char,-2>").unwrap(), "_Z4fillIhLin2EEvPT_");
    assert_error!(output.lowered_name("fill<float,5>"), "there are `fill<float,4>`");

    let module = output.inspect().unwrap();
    assert_eq!(module.kernel("plain").unwrap().symbol, "_Z5plainPi");
    assert_eq!(module.kernel("twin(float *)").unwrap().symbol, "_Z4twinPf");
    assert_eq!(module.kernel("fill<float,4>").unwrap().symbol, "_Z4fillIfLi4EEvPT_");
    assert_error!(module.kernel("twin"), "ambiguous", "twin(int*)");
    assert_error!(module.kernel("plian"), "there are `plain`");
    assert_error!(module.kernel("fill<int, 4>"), "never instantiated");
    for bad in ["fil<float,4>", "twin", "fill<uint32_t,4>"] {
        assert_error!(
            nvrtc.compile(&program.clone().name_expression("plain").name_expression(bad), &sm80()),
            format!("the name expression `{bad}`")
        );
    }
    assert_error!(
        nvrtc.compile(&program.name_expression("plain\n__device__ int injected;"), &sm80()),
        "name expression"
    );
}

fn columns_count_characters(toolkit: &Toolkit) {
    for comment in [b"abc", "\u{e9}\t\u{65e5}".as_bytes(), b"\xE9\xE9c"] {
        let source = [b"__global__ void k() {\n\t/*", comment, b"*/ nope = 1; }"].concat();
        let error = compile(toolkit, source, sm80()).unwrap_err();
        assert_eq!(error.failure().unwrap().diagnostics()[0].column, Some(10), "{comment:?}");
    }
}

fn errors_read_like_a_compilers(toolkit: &Toolkit) {
    let source =
        b"// caf\xE9\n__global__ void k() {\n\tint unused; nope = 1; // caf\xE9\n}\nint host() { return 1; }";
    let error = compile(toolkit, source, sm80()).unwrap_err();
    let failure = error.failure().unwrap();
    assert_eq!(failure.code.as_ref().unwrap().name.as_deref(), Some("NVRTC_ERROR_COMPILATION"));
    let diagnostics = failure.diagnostics();
    let first = &diagnostics[0];
    assert_eq!((first.severity, first.file.as_deref(), first.line), (Severity::Error, Some("k.cu"), Some(3)));
    assert_eq!(first.column, (toolkit.version() > Version::new(12, 0)).then_some(14));
    assert!(
        diagnostics
            .iter()
            .any(|found| found.severity == Severity::Warning && found.code.as_deref() == Some("177-D"))
    );
    assert_error!(
        Err::<(), _>(&error),
        "error: identifier \"nope\" is undefined",
        "--> k.cu:3",
        "this is host code"
    );
    assert_eq!(
        compile(toolkit, "__global__ void k() { int unused; }", sm80()).unwrap().diagnostics()[0].severity,
        Severity::Warning
    );
}

fn dead_ends_get_advice(toolkit: &Toolkit) {
    assert_error!(
        compile(toolkit, case("empty-output/hopper.cu"), NvrtcOptions::new(Arch::sm(90))),
        "need the target sm_90a"
    );
    let unresolved = "__device__ float shape(float); __global__ void k(float* p) { *p = shape(*p); }";
    assert_error!(compile(toolkit, unresolved, sm80()), "shape(float)", "defined nowhere");
    assert_eq!(
        compile(toolkit, unresolved, NvrtcOptions::new(SM80.to_virtual()))
            .unwrap()
            .inspect()
            .unwrap()
            .unresolved,
        ["_Z5shapef"]
    );
    let supported = Nvrtc::load(toolkit).unwrap().supported_archs().unwrap();
    let version = toolkit.version();
    for number in [61, 70, 101, 110, 120, 999].into_iter().filter(|number| !supported.contains(number)) {
        assert_error!(
            compile(toolkit, "", NvrtcOptions::new(Arch::sm(number))),
            format!("NVRTC {version} does not support sm_{number}; it covers sm_{}", supported[0])
        );
    }
    let specific = compile(
        toolkit,
        case("empty-output/hopper.cu"),
        NvrtcOptions::new(Arch::sm(90).with_features(Features::Specific)),
    );
    assert_eq!(specific.is_ok(), version.major > 11);
}

fn text_is_decoded_and_names_are_made_safe(toolkit: &Toolkit) {
    let nvrtc = Nvrtc::load(toolkit).unwrap();
    let source = "#include \"v.h\"\r\n__device__ int value = V; // 漢字";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for bytes in [
        format!("\u{feff}{source}").into_bytes(),
        utf16(&format!("\u{feff}{source}")),
        format!("{source}\0").into_bytes(),
    ] {
        let program = CudaProgram::new("k.cu", bytes).header("v.h", utf16("\u{feff}#define V 7"));
        assert_eq!(stored_value(&nvrtc.compile(&program, &sm80()).unwrap()), 7);
    }
    assert_error!(compile(toolkit, utf16(source), sm80()), "UTF-16 without a byte-order mark");
    for name in ["-k.cu", "a\"b.cu", "", "sp ace é.cu", "a\\b.cu", "q\"d/k.cu", "two\nlines.cu"] {
        nvrtc
            .compile(
                &CudaProgram::new(name, "__global__ void k(int* p) { *p = 1; }"),
                &sm80().line_info(true),
            )
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

fn fast_math_really_is(toolkit: &Toolkit) {
    let ptx = |math| {
        let output = compile(
            toolkit,
            "__global__ void k(float* p) { p[0] = sinf(p[1]) / p[2]; }",
            sm80().math(Math::FAST).math(math),
        )
        .unwrap();
        output.ptx().unwrap().as_text().unwrap().to_owned()
    };
    assert!(ptx(Math::FAST).contains("sin.approx.ftz"));
    assert!(!ptx(Math::DEFAULT).contains("approx"));
    assert!(ptx(Math { precise_division: true, ..Math::FAST }).contains("div.rn"));
}

fn a_compile_can_be_cancelled(toolkit: &Toolkit) {
    let cancel = Cancel::new();
    let program = CudaProgram::new("k.cu", case("slow-compile/unroll.cu"));
    let result = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(50));
            cancel.cancel();
        });
        Nvrtc::load(toolkit).unwrap().compile_with(
            &program,
            &sm80().define("ROUNDS", 1000),
            Hooks::default().cancel_with(&cancel),
        )
    });
    std::assert_matches!(result, Err(Error::Cancelled));
}

fn precompiled_headers_never_go_stale(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let project = Project::new(toolkit);
        let nvrtc = Nvrtc::load(toolkit).unwrap();
        std::env::set_current_dir(project.write("work/.keep", "").parent().unwrap()).unwrap();
        let options = sm80().include_dir(project.path("include"));
        let source = "#include <outer.h>\n#include \"memory.h\"\n__device__ int value = GAIN + MORE;";
        let run = |more: u32, options: &NvrtcOptions| {
            nvrtc
                .compile(
                    &CudaProgram::new("k.cu", source).header("memory.h", format!("#define MORE {more}")),
                    options,
                )
                .unwrap()
        };
        project.write("include/outer.h", "#include \"gain.h\"");
        for automatic in [options.clone().automatic_pch(project.path("")), options.clone().raw(["--pch"])] {
            project.write("include/gain.h", "#define GAIN 111");
            assert_eq!(run(0, &automatic).pch(), PchOutcome::Created);
            assert!(run(0, &automatic).log().contains("using precompiled header"));
            project.write("include/gain.h", "#define GAIN 222");
            assert_eq!(stored_value(&run(0, &automatic)), 222);
            assert_eq!(stored_value(&run(1, &automatic)), 223);
        }
        let create = options.clone().create_pch(project.path("k.pch"));
        let reuse = options.use_pch(project.path("k.pch"));
        assert_eq!(run(0, &create).pch(), PchOutcome::Created);
        assert!(run(0, &reuse).log().contains("using precompiled header"));
        project.write("include/gain.h", "#define GAIN 333");
        let stale = run(0, &reuse);
        assert_eq!((stale.pch(), stored_value(&stale)), (PchOutcome::Stale, 333));

        // On Windows, NVRTC fails a compile for which the heap is too small.
        if cfg!(windows) {
            return;
        }
        nvrtc.set_pch_heap_size(1 << 20).unwrap();
        let PchOutcome::HeapTooSmall { required } = run(0, &create).pch() else {
            panic!("the heap was enough")
        };
        nvrtc.set_pch_heap_size(required).unwrap();
        assert!(nvrtc.pch_heap_size().unwrap() >= required);
        assert_eq!(run(0, &create).pch(), PchOutcome::Created);
        assert_eq!(
            std::fs::read_dir(".").unwrap().count(),
            1,
            "something was written to the working directory"
        );
    });
}

fn a_missing_header_of_the_toolkit_gets_advice_that_works(toolkit: &Toolkit) {
    let source = "#include <cuda_fp16.h>\n__device__ int one = ONE;";
    let options = sm80().raw("-DONE=1");
    assert_error!(compile(toolkit, source, options.clone()), "Toolkit::include_dirs");
    compile(toolkit, source, toolkit.include_dirs().iter().fold(options, NvrtcOptions::include_dir)).unwrap();
    assert!(!compile(toolkit, "#include <mine.h>", sm80()).unwrap_err().to_string().contains("include_dirs"));
}
