//! Compiling only the kernels of a module that are used.

use std::borrow::Borrow;

use rtc_core::{
    CudaProgram, LinkOptions, NvrtcOptions, Output, Version,
    compilation_output::{Inputs, LoweredName},
    inspect::{Module, Variable},
    options::{FastCompile, Flag, Math},
    toolkit::Component,
};

use crate::{Compiled, Engine, Job, Result};

/// A module whose front end has run, and whose kernels are optimised and assembled when they are asked for.
///
/// The code comes from link-time optimisation, so it can differ from that of a whole-module compile.
/// Where splitting could change what the module means, each request gets the whole module instead:
/// see [`whole_because`](Self::whole_because).
#[derive(Clone, Debug)]
pub struct OnDemand {
    engine: Engine,
    module: Module,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Split { lto_ir: Compiled, options: LinkOptions, sizes: Vec<u64> },
    Whole { compiled: Compiled, reason: String },
}

impl Engine {
    /// Runs the front end on a module, once and cached, so that its kernels can be compiled one by one.
    pub fn on_demand(&self, program: CudaProgram, options: NvrtcOptions) -> Result<OnDemand> {
        self.open(program, options, |_, _| {})
    }

    /// One cubin that holds these kernels of a module. It gives what [`OnDemand::kernels`] does, and sooner.
    pub fn compile_kernels(
        &self,
        program: CudaProgram,
        options: NvrtcOptions,
        names: &[impl AsRef<str>],
    ) -> Result<Compiled> {
        let mut early = None;
        let module = self.open(program, options, |lto_ir, options| {
            let guess =
                |name: &str| LoweredName::find(lto_ir.lowered_names(), name).unwrap_or(name).to_owned();
            let symbols: Vec<_> = names.iter().map(|name| guess(name.as_ref())).collect();
            if symbols.concat().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                early = Some((self.submit(link(lto_ir, options, &symbols)), symbols));
            }
        });
        if let Some((linked, guessed)) = early {
            if let Ok(module @ OnDemand { form: Form::Split { lto_ir, .. }, .. }) = &module
                && module.symbols(names).is_ok_and(|symbols| symbols == guessed)
            {
                return Ok(linked.wait()?.after([lto_ir]));
            }
            linked.cancel();
        }
        module?.kernels(names)
    }

    /// Calls `meanwhile` with the LTO IR if that is ready before it is known what the module holds.
    fn open(
        &self,
        program: CudaProgram,
        options: NvrtcOptions,
        meanwhile: impl FnOnce(&Compiled, &LinkOptions),
    ) -> Result<OnDemand> {
        let job = |options| Job::cuda(program.clone(), options);
        let whole = |reason: String| {
            let compiled = self.compile(job(options.clone()))?;
            Ok(OnDemand {
                engine: self.clone(),
                module: compiled.inspect()?,
                form: Form::Whole { compiled, reason },
            })
        };
        if self.toolkit().version() < Version::new(12, 9) || !self.toolkit().has(Component::NvJitLink) {
            return whole("splitting needs NVRTC and nvJitLink from CUDA 12.9 or later".to_owned());
        }
        let link_options = match link_options(&options) {
            Ok(link_options) => link_options,
            Err(reason) => return whole(reason),
        };
        // LTO IR is opaque. Unoptimised PTX takes up to twice as long, and shows the kernels and variables.
        let survey = options.clone().with_arch(options.arch().to_virtual()).fast_compile(FastCompile::Max);
        let survey = self.submit(job(survey));
        let lto_ir = self.compile(job(options.clone().lto(true))).inspect_err(|_| survey.cancel())?;
        if !lto_ir.is_cached() && !survey.is_ready() {
            meanwhile(&lto_ir, &link_options);
        }
        let survey = survey.wait()?;
        let (module, ptx) = (survey.inspect()?, survey.ptx()?.as_bytes());
        if let Some(variable) = module.variables.iter().find(|variable| is_state(variable)) {
            return whole(format!("its kernels share the variable `{}`", variable.name()));
        }
        if memchr::memmem::find(ptx, b".callprototype").is_some() {
            return whole(
                "it calls functions through pointers, which are valid in one module only".to_owned(),
            );
        }
        let sizes = rtc_core::inspect::reachable_sizes(survey.ptx()?, &module);
        Ok(OnDemand {
            engine: self.clone(),
            module,
            form: Form::Split { lto_ir, options: link_options, sizes },
        })
    }
}

/// Whether a copy of the variable for each kernel could behave differently from one for all.
fn is_state(variable: &Variable) -> bool {
    const MADE_BY_COMPILER: [&str; 6] =
        ["__const", "__unnamed_", "__cudart_", "__T2", "__PRETTY_FUNCTION__", "__func__"];
    // NVIDIA's header libraries have constants and empty function objects, and nothing that changes.
    const LIBRARIES: [&str; 5] = ["cuda::", "thrust::", "cub::", "cute::", "__cccl_"];
    let name = variable.name();
    let name = name
        .strip_prefix("_INTERNAL_")
        .and_then(|rest| rest.split_once("::"))
        .map_or(&*name, |(_, name)| name);
    let is_constant = LIBRARIES.iter().any(|start| name.starts_with(start)) && variable.size <= 8;
    !is_constant && !MADE_BY_COMPILER.iter().any(|start| variable.symbol.starts_with(start))
}

/// The options that must reach the link, or why the module cannot be split with these.
fn link_options(options: &NvrtcOptions) -> Result<LinkOptions, String> {
    if options.arch().is_virtual() || options.is_relocatable() {
        return Err("only a whole program for a real architecture can be split".to_owned());
    }
    let base = if options.get("--use_fast_math").is_some() { Math::FAST } else { Math::DEFAULT };
    let switch =
        |name, default| options.get(name).and_then(Flag::value).map_or(default, |value| value == "true");
    let mut math = base;
    math.flush_to_zero = switch("--ftz", base.flush_to_zero);
    math.precise_sqrt = switch("--prec-sqrt", base.precise_sqrt);
    math.precise_division = switch("--prec-div", base.precise_division);
    math.fused_multiply_add = switch("--fmad", base.fused_multiply_add);
    options.flags().iter().try_fold(LinkOptions::new(options.arch()).math(math), |link, flag| {
        let value = flag.value().unwrap_or_default();
        Ok(match flag.name() {
            "--generate-line-info" => link.line_info(true),
            "--ptxas-options" => {
                value.split([' ', ',']).filter(|word| !word.is_empty()).fold(link, LinkOptions::ptxas_option)
            }
            "--maxrregcount" | "--jump-table-density" => link.raw([flag.to_string().split_off(1)]),
            "--device-debug"
            | "--optix-ir"
            | "--extensible-whole-program"
            | "--Ofast-compile"
            | "--device-stack-protector"
            | "--fdevice-syntax-only" => return Err(format!("`{flag}` applies to whole modules")),
            name if name.contains("tile") => return Err(format!("`{flag}` applies to whole modules")),
            _ => link,
        })
    })
}

impl OnDemand {
    /// The module's kernels and variables.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The symbols of its name expressions.
    pub fn lowered_names(&self) -> &[LoweredName] {
        let (Form::Split { lto_ir: compiled, .. } | Form::Whole { compiled, .. }) = &self.form;
        compiled.lowered_names()
    }

    /// For each kernel of [`module`](Self::module), a guess at its share of the work. Empty for a whole module.
    pub fn sizes(&self) -> impl Iterator<Item = u64> {
        if let Form::Split { sizes, .. } = &self.form { sizes.as_slice() } else { &[] }.iter().copied()
    }

    /// Why the module is compiled as a whole, if it is.
    pub fn whole_because(&self) -> Option<&str> {
        if let Form::Whole { reason, .. } = &self.form { Some(reason) } else { None }
    }

    /// One cubin that holds these kernels, named as for [`Module::kernel`].
    pub fn kernels(&self, names: &[impl AsRef<str>]) -> Result<Compiled> {
        self.groups(&[names]).swap_remove(0)
    }

    /// One cubin for each kernel, in the order of [`module`](Self::module), compiled in parallel.
    pub fn each_kernel(&self) -> Vec<Result<Compiled>> {
        let groups: Vec<_> =
            self.module.kernels.iter().map(|kernel| std::slice::from_ref(&kernel.symbol)).collect();
        self.groups(&groups)
    }

    /// One cubin for each group of kernels, compiled in parallel.
    pub fn groups(&self, groups: &[&[impl AsRef<str>]]) -> Vec<Result<Compiled>> {
        let groups: Vec<_> = groups.iter().map(|names| self.symbols(names)).collect();
        let (lto_ir, options, sizes) = match &self.form {
            Form::Whole { compiled, .. } => {
                return groups.into_iter().map(|group| group.map(|_| compiled.clone())).collect();
            }
            Form::Split { lto_ir, options, sizes } => (lto_ir, options, sizes),
        };
        let job = |symbols: &Vec<&str>| {
            let size = |symbol: &&str| {
                sizes[self.module.kernels.partition_point(|kernel| *kernel.symbol < **symbol)]
            };
            link(lto_ir, options, symbols).cost(symbols.iter().map(size).sum())
        };
        let mut linked = match groups.as_slice() {
            [Ok(symbols)] => vec![self.engine.compile(job(symbols))],
            _ => self.engine.compile_all(groups.iter().flatten().map(job)),
        }
        .into_iter();
        let finish = |group: Result<_>| {
            group
                .and_then(|_| linked.next().unwrap_or(Err(crate::Error::cancelled())))
                .map(|linked| linked.after([lto_ir]))
        };
        groups.into_iter().map(finish).collect()
    }

    fn symbols(&self, names: &[impl AsRef<str>]) -> Result<Vec<&str>> {
        if names.is_empty() {
            return Err(rtc_core::Error::NotFound("no kernel was asked for".to_owned()).into());
        }
        let symbol = |name: &str| Ok(self.module.kernel(name, self.lowered_names())?.symbol.as_str());
        names.iter().map(|name| symbol(name.as_ref())).collect()
    }
}

/// The job that builds these kernels and no others.
fn link(lto_ir: &Compiled, options: &LinkOptions, symbols: &[impl Borrow<str>]) -> Job {
    // The first option matches substrings and saves the optimiser's time; the second is exact.
    let options =
        symbols.iter().fold(options.clone(), |options, symbol| options.keep_kernel(symbol.borrow()));
    Job::link(Inputs::new().output(lto_ir), options.ptxas_option(&format!("--entry={}", symbols.join(","))))
}
