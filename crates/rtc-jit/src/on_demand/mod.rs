//! Compiling only the kernels of a module that are used.

mod rules;

use std::borrow::Borrow;

use rtc_core::{
    CudaProgram, LinkOptions, Output,
    compilation_output::{Inputs, LoweredName},
    inspect::Module,
};

use crate::{Compiled, CudaOptions, Engine, Job, Result};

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
    ///
    /// # Errors
    /// Those of [`compile`](Self::compile).
    pub fn on_demand(&self, program: CudaProgram, options: impl Into<CudaOptions>) -> Result<OnDemand> {
        self.open(program, options.into(), |_, _| {})
    }

    /// The code of these kernels of a module. It gives what [`OnDemand::kernels`] does, and sooner.
    ///
    /// # Errors
    /// Those of [`OnDemand::kernels`].
    pub fn compile_kernels(
        &self,
        program: CudaProgram,
        options: impl Into<CudaOptions>,
        names: &[impl AsRef<str>],
    ) -> Result<Compiled> {
        // The LTO IR is ready before it is known which kernels the module has and whether it can be split. So the
        // link starts with the names taken as symbols, and its result is used only if that proves right.
        let mut early = None;
        let module = self.open(program, options.into(), |lto_ir, options| {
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

    /// The module in its split form, or `None` if it has to stay whole. It is not compiled whole then.
    pub(crate) fn try_split(&self, program: &CudaProgram, options: &CudaOptions) -> Result<Option<OnDemand>> {
        Ok(self.split(program, options, |_, _| {})?.ok())
    }

    fn open(
        &self,
        program: CudaProgram,
        options: CudaOptions,
        meanwhile: impl FnOnce(&Compiled, &LinkOptions),
    ) -> Result<OnDemand> {
        self.split(&program, &options, meanwhile)?.or_else(|reason| {
            let compiled = self.compile(options.job(program))?;
            Ok(OnDemand {
                engine: self.clone(),
                module: compiled.inspect()?,
                form: Form::Whole { compiled, reason },
            })
        })
    }

    /// The module in its split form, or the reason to keep it whole. Calls `meanwhile` with the LTO IR if that is
    /// ready before it is known what the module holds.
    fn split(
        &self,
        program: &CudaProgram,
        options: &CudaOptions,
        meanwhile: impl FnOnce(&Compiled, &LinkOptions),
    ) -> Result<Result<OnDemand, String>> {
        let job = |options: CudaOptions| options.job(program.clone());
        let link_options = match rules::link_options(self.toolkit(), options) {
            Ok(link_options) => link_options,
            Err(reason) => return Ok(Err(reason)),
        };
        // LTO IR cannot be inspected, so unoptimised PTX is made beside it to list the kernels and variables.
        // That takes up to twice as long.
        let listing = self.submit(job(options.for_quick_ptx()));
        let lto_ir = self.compile(job(options.for_lto_ir())).inspect_err(|_| listing.cancel())?;
        if !lto_ir.is_cached() && !listing.is_ready() {
            meanwhile(&lto_ir, &link_options);
        }
        let listing = listing.wait()?;
        let module = listing.inspect()?;
        let ptx = listing.ptx()?;
        Ok(rules::check_module(&module, ptx, options).map(|()| {
            let sizes = rtc_core::inspect::reachable_sizes(ptx, &module);
            OnDemand {
                engine: self.clone(),
                module,
                form: Form::Split { lto_ir, options: link_options, sizes },
            }
        }))
    }
}

impl OnDemand {
    /// The module's kernels and variables.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Each kernel's symbol, with a guess at its share of the work. Empty for a whole module.
    pub(crate) fn kernel_sizes(&self) -> impl Iterator<Item = (&str, u64)> {
        let sizes = match &self.form {
            Form::Split { sizes, .. } => sizes.as_slice(),
            Form::Whole { .. } => &[],
        };
        self.module.kernels.iter().map(|kernel| kernel.symbol.as_str()).zip(sizes.iter().copied())
    }

    /// Why the module is compiled as a whole, if it is.
    pub fn whole_because(&self) -> Option<&str> {
        if let Form::Whole { reason, .. } = &self.form { Some(reason) } else { None }
    }

    /// One cubin that holds these kernels, named as for [`Module::kernel`]. For a `compute_` target it is PTX, which
    /// also keeps each kernel whose symbol contains one of theirs.
    ///
    /// # Errors
    /// Those of [`Engine::compile`], and [`Error::Core`](crate::Error::Core) if the module has no such kernel.
    pub fn kernels(&self, names: &[impl AsRef<str>]) -> Result<Compiled> {
        self.compile_groups(&[names]).swap_remove(0)
    }

    /// The code of each kernel, in the order of [`module`](Self::module), compiled in parallel.
    pub fn each_kernel(&self) -> Vec<Result<Compiled>> {
        let groups: Vec<_> =
            self.module.kernels.iter().map(|kernel| std::slice::from_ref(&kernel.symbol)).collect();
        self.compile_groups(&groups)
    }

    /// The code of each group of kernels, compiled in parallel.
    pub(crate) fn compile_groups(&self, groups: &[&[impl AsRef<str>]]) -> Vec<Result<Compiled>> {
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
        let symbol = |name: &str| Ok(self.module.kernel(name)?.symbol.as_str());
        names.iter().map(|name| symbol(name.as_ref())).collect()
    }
}

/// The job that builds these kernels and no others.
fn link(lto_ir: &Compiled, options: &LinkOptions, symbols: &[impl Borrow<str>]) -> Job {
    Job::link(Inputs::new().output(lto_ir), only_kernels(options.clone(), symbols))
}

/// Makes a link of LTO IR give the kernels with these symbols and no others.
pub(crate) fn only_kernels(options: LinkOptions, symbols: &[impl Borrow<str>]) -> LinkOptions {
    // The first option matches substrings and saves the optimiser's time. The second is exact, but is the assembler's.
    let options = symbols.iter().fold(options, |options, symbol| options.keep_kernel(symbol.borrow()));
    if options.arch().is_virtual() {
        return options;
    }
    options.ptxas_option(&format!("--entry={}", symbols.join(",")))
}
