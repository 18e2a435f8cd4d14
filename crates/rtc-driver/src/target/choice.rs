//! The choice itself, as a function of versions.

use rtc_core::{Arch, Features, Version};

use crate::{Error, Result};

const fn v(major: u32, minor: u32) -> Version {
    Version::new(major, minor)
}

/// [`Arch::supported_by`] is complete up to this release. A later one is taken to support any GPU that it does not list.
const NEWEST_KNOWN: Version = v(13, 5);

/// Chooses for a GPU of compute capability `gpu` (90 for 9.0), a driver for CUDA `driver`, and toolkits in
/// order of preference. It gives the index of the toolkit, and the architecture.
pub(super) fn choose(
    gpu: u32,
    driver: Version,
    toolkits: &[Version],
    features: Features,
) -> Result<(usize, Arch)> {
    let supported = |toolkit: Version| {
        let is_unknown = gpu > 90
            && [v(12, 9), NEWEST_KNOWN].into_iter().flat_map(Arch::supported_by).all(|known| known != gpu);
        Arch::supported_by(toolkit).chain((toolkit > NEWEST_KNOWN && is_unknown).then_some(gpu))
    };
    let earlier =
        |toolkit| supported(toolkit).filter(|number| *number <= gpu && !Arch::sm(*number).is_tegra()).max();
    let (wanted, since) = match features {
        Features::Portable => (Arch::sm(gpu), v(11, 0)),
        Features::Specific => (Arch::sm(gpu).with_features(features), v(12, 0)),
        Features::Family => (Arch::sm(gpu).with_features(features), v(12, 9)),
    };
    if !wanted.exists() {
        return Err(Error::NoTarget(format!(
            "there is no target {wanted}: `a` needs a GPU from sm_90 and `f` one from sm_100"
        )));
    }

    let exact = |toolkit| supported(toolkit).any(|number| number == gpu).then_some(wanted);
    let same_generation =
        |toolkit| Some(Arch::sm(earlier(toolkit)?).with_features(features)).filter(|arch| arch.runs_on(gpu));
    let ptx = |toolkit| {
        earlier(toolkit).filter(|_| toolkit <= driver && features == Features::Portable).map(Arch::compute)
    };
    let ways: [&dyn Fn(Version) -> Option<Arch>; 3] = [&exact, &same_generation, &ptx];
    let usable = || {
        toolkits.iter().enumerate().filter(|(_, toolkit)| toolkit.major <= driver.major && **toolkit >= since)
    };
    let found =
        ways.iter().find_map(|way| usable().find_map(|(toolkit, version)| Some((toolkit, way(*version)?))));
    found.ok_or_else(|| {
        let objection = |toolkit: &Version| match *toolkit {
            toolkit if earlier(toolkit).is_none() && exact(toolkit).is_none() => {
                format!("CUDA {toolkit} no longer supports this GPU: use an older toolkit (`rtc toolkit install`) or a newer GPU")
            }
            toolkit if toolkit.major > driver.major => {
                format!("CUDA {toolkit} is too new for the driver: update the driver, or use a CUDA {} toolkit (`rtc toolkit install`)", driver.major)
            }
            toolkit if features == Features::Portable => {
                format!("CUDA {toolkit} is older than the GPU, and its PTX newer than the driver: use a newer toolkit, or update the driver")
            }
            toolkit => format!("CUDA {toolkit} does not have {wanted}: use a newer toolkit (`rtc toolkit install`)"),
        };
        let objections: String = toolkits.iter().map(|toolkit| format!("\n  {}", objection(toolkit))).collect();
        Error::NoTarget(format!("no toolkit can compile for {wanted} under a driver for CUDA {driver}{objections}"))
    })
}

#[cfg(test)]
mod tests {
    use Features::{Family, Portable, Specific};

    use super::*;

    /// The GPU, the driver, the toolkits, the features, and the choice or a part of the error.
    type Case = (
        u32,
        &'static str,
        &'static [&'static str],
        Features,
        Result<(&'static str, &'static str), &'static str>,
    );

    #[test]
    fn real_combinations() {
        let cases: &[Case] = &[
            (90, "13.0", &["13.0"], Portable, Ok(("13.0", "sm_90"))),
            (90, "13.0", &["13.5", "13.0"], Specific, Ok(("13.5", "sm_90a"))),
            (90, "12.4", &["13.5", "12.9"], Portable, Ok(("12.9", "sm_90"))),
            (90, "12.4", &["13.5"], Portable, Err("update the driver, or use a CUDA 12 toolkit")),
            (90, "13.0", &["11.8"], Specific, Err("CUDA 11.8 does not have sm_90a")),
            (80, "13.0", &["13.0"], Specific, Err("there is no target sm_80a")),
            (90, "13.0", &["13.0"], Family, Err("there is no target sm_90f")),
            (70, "13.0", &["13.0", "12.9"], Portable, Ok(("12.9", "sm_70"))),
            (61, "13.0", &["13.0"], Portable, Err("no longer supports this GPU")),
            (37, "11.4", &["12.9", "11.8"], Portable, Ok(("11.8", "sm_37"))),
            (120, "13.0", &["11.8"], Portable, Ok(("11.8", "compute_90"))),
            (120, "13.0", &["11.8", "12.9"], Portable, Ok(("12.9", "sm_120"))),
            (103, "13.0", &["12.8"], Portable, Ok(("12.8", "sm_100"))),
            (107, "13.5", &["13.0"], Family, Ok(("13.0", "sm_103f"))),
            (107, "13.5", &["13.0"], Specific, Err("does not have sm_107a")),
            (110, "13.0", &["12.9"], Portable, Ok(("12.9", "compute_103"))),
            (130, "13.5", &["13.0"], Portable, Ok(("13.0", "compute_121"))),
            (130, "13.2", &["13.5"], Portable, Err("its PTX newer than the driver")),
            (130, "14.0", &["13.5", "14.0"], Portable, Ok(("14.0", "sm_130"))),
        ];
        for (gpu, driver, names, features, expected) in cases {
            let toolkits: Vec<Version> = names.iter().map(|name| name.parse().unwrap()).collect();
            match (choose(*gpu, driver.parse().unwrap(), &toolkits, *features), expected) {
                (Ok((toolkit, arch)), Ok(expected)) => {
                    assert_eq!((names[toolkit], &*arch.to_string()), *expected)
                }
                (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{error}"),
                (found, _) => panic!("sm_{gpu}, {driver}, {names:?}: {found:?}"),
            }
        }
    }
}
