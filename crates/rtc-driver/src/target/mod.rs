//! Which toolkit to compile with, and for which architecture.

mod choice;

use rtc_core::{Arch, Features, Toolkit, toolkit::Search};

use crate::{
    Result,
    system::{Device, driver_version},
};

/// What to compile with, and for, to run on one GPU under the installed driver.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The toolkit.
    pub toolkit: Toolkit,
    /// The architecture. If it is virtual, the driver makes the machine code.
    pub arch: Arch,
}

/// Which suffix a target is to have.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    Exactly(Features),
    MostSpecific,
}

impl Target {
    /// Chooses among the toolkits that the search finds. No context is made.
    ///
    /// The first toolkit that makes a cubin for exactly this GPU wins. Next comes a cubin for an earlier GPU
    /// of the same generation, and last PTX, if the driver can read it.
    ///
    /// # Errors
    /// [`Error::NoTarget`](crate::Error::NoTarget), which says what to change,
    /// [`Error::NoDriver`](crate::Error::NoDriver), and [`Error::Core`](crate::Error::Core) if there is no toolkit.
    pub fn for_device(ordinal: usize, features: Features) -> Result<Self> {
        Self::choose(&Device::at(ordinal)?, None, Wanted::Exactly(features))
    }

    /// The same with the most specific suffix that the GPU and a toolkit have, or with none.
    ///
    /// # Errors
    /// Those of [`for_device`](Self::for_device).
    pub fn most_specific(ordinal: usize) -> Result<Self> {
        Self::choose(&Device::at(ordinal)?, None, Wanted::MostSpecific)
    }

    /// `only` takes the place of the search.
    pub(crate) fn choose(device: &Device, only: Option<&Toolkit>, wanted: Wanted) -> Result<Self> {
        let with = |features| Self::with_features(device.capability, only, features);
        match wanted {
            Wanted::Exactly(features) => with(features),
            Wanted::MostSpecific => {
                let suffixes = [Features::Specific, Features::Family].into_iter();
                let mut possible =
                    suffixes.filter(|suffix| Arch::sm(device.capability).with_features(*suffix).exists());
                possible.find_map(|suffix| with(suffix).ok()).map_or_else(|| with(Features::Portable), Ok)
            }
        }
    }

    fn with_features(gpu: u32, only: Option<&Toolkit>, features: Features) -> Result<Self> {
        let driver = driver_version()?;
        let among = |toolkits: &[Toolkit]| {
            let versions: Vec<_> = toolkits.iter().map(Toolkit::version).collect();
            choice::choose(gpu, driver, &versions, features)
                .map(|(index, arch)| Self { toolkit: toolkits[index].clone(), arch })
        };
        let first = only.cloned().map_or_else(Toolkit::find, Ok).map_err(rtc_core::Error::from)?;
        let chosen = among(std::slice::from_ref(&first));
        // The whole search takes longer than a cached kernel, so it is made only if the first is less than ideal.
        if only.is_some()
            || chosen.as_ref().is_ok_and(|target| target.arch == Arch::sm(gpu).with_features(features))
        {
            return chosen;
        }
        let mut toolkits = Search::from_env().all_by_preference();
        toolkits.retain(|other| *other != first);
        toolkits.insert(0, first);
        among(&toolkits)
    }
}
