//! The architectures of a build.

use std::env;

use rtc_jit::{Arch, Features, Version};

use crate::Error;

/// Replaces the architectures of every build, as a list such as `sm_90,compute_90`.
pub(crate) const ARCHS_VARIABLE: &str = "RTC_ARCHS";

/// The variable's targets, else those asked for, else the common ones: sorted, and each once.
pub(crate) fn choose(asked: &[Arch], with_ptx: bool, toolkit: Version) -> Result<Vec<Arch>, Error> {
    let list = env::var(ARCHS_VARIABLE).unwrap_or_default();
    let named = list.split([',', ';', ' ']).filter(|arch| !arch.is_empty()).map(str::parse);
    let mut archs: Vec<Arch> = named
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Usage(format!("{ARCHS_VARIABLE}: {error}")))?;
    if archs.is_empty() {
        archs = if asked.is_empty() { common(toolkit) } else { asked.to_vec() };
    }
    if with_ptx && !archs.iter().any(|arch| arch.is_virtual()) {
        // PTX with a suffix runs on no later GPU, so it is no fallback.
        let portable = archs.iter().filter(|arch| arch.features() == Features::Portable);
        // The newest serves future GPUs best, and only the oldest can be read by every GPU between the targets.
        let ends = [portable.clone().min(), portable.max()].map(|arch| arch.map(|arch| arch.to_virtual()));
        archs.extend(ends.into_iter().flatten());
    }
    archs.sort();
    archs.dedup();
    Ok(archs)
}

fn common(toolkit: Version) -> Vec<Arch> {
    let newer = if toolkit >= Version::new(12, 8) { &[100, 120][..] } else { &[] };
    // Jetson Orin and Thor run no other GPU's machine code, and have ARM processors.
    let is_for_arm = env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|target| target == "aarch64");
    let tegra = [87].into_iter().chain((toolkit.major >= 13).then_some(110)).filter(|_| is_for_arm);
    [75, 80, 86, 90].iter().chain(newer).copied().chain(tegra).map(Arch::sm).collect()
}
