//! What an NVRTC should make for a card, and whether the driver can load that.

/// The major and the minor version of CUDA.
pub(crate) type Version = (i32, i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    /// Machine code for the card itself.
    Native,
    /// PTX for this older architecture, which the driver compiles for the card.
    Ptx(u32),
}

impl Target {
    /// `None` if the card is older than all that are `known`.
    pub fn for_card(known: &[u32], architecture: u32) -> Option<Self> {
        let newest = known.iter().copied().filter(|&other| other <= architecture).max()?;
        Some(if newest == architecture { Self::Native } else { Self::Ptx(newest) })
    }
}

/// The target for the card, if there is one to go by, or what is wrong with this NVRTC, as the end of a sentence.
pub(super) fn choose(
    version: Version,
    known: &[u32],
    driver: Option<Version>,
    architecture: Option<u32>,
) -> Result<Option<Target>, String> {
    let ((major, minor), driver) = (version, driver.unwrap_or(version));
    let too_new = || format!("is version {major}.{minor}, too new for this CUDA {}.{} driver", driver.0, driver.1);
    if major < 12 {
        return Err(format!("is version {major}.{minor}, and 12.0 is needed"));
    }
    if major > driver.0 {
        return Err(too_new());
    }
    let Some(architecture) = architecture else { return Ok(None) };
    match Target::for_card(known, architecture) {
        // Machine code loads on any driver of its major version, and PTX only on one that is at least as new.
        Some(Target::Ptx(_)) if version > driver => Err(too_new()),
        Some(target) => Ok(Some(target)),
        None => Err(format!("is version {major}.{minor}, which no longer knows this card (sm_{architecture})")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_that_nvrtc_does_not_know_gets_ptx_that_the_driver_can_read() {
        let choice = |version, driver, card| choose(version, &[75, 80, 90], Some(driver), Some(card));
        assert_eq!(choice((12, 4), (12, 0), 90), Ok(Some(Target::Native)));
        assert_eq!(choice((12, 4), (12, 8), 120), Ok(Some(Target::Ptx(90))));
        assert_eq!(choice((12, 4), (13, 0), 86), Ok(Some(Target::Ptx(80))));
        assert!(choice((12, 4), (12, 2), 120).unwrap_err().contains("12.4, too new for this CUDA 12.2 driver"));
        assert!(choice((13, 0), (12, 8), 90).unwrap_err().contains("too new"));
        assert!(choice((13, 0), (13, 0), 70).unwrap_err().contains("sm_70"));
        assert!(choice((11, 8), (13, 0), 90).unwrap_err().contains("12.0 is needed"));
    }
}
