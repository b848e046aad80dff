//! Choosing a device, and being told why there is no GPU.

use nearkin_kernels::{Device, ErrorKind};

#[test]
fn auto_takes_the_gpu_or_says_why_not() {
    let auto = Device::auto();
    match Device::cuda(0) {
        Ok(gpu) => {
            assert!(!auto.is_cpu() && auto.why_cpu().is_none());
            assert!(gpu.to_string().starts_with("cuda:0 ("), "{gpu}");
            assert_ne!(auto, gpu, "each has a stream of its own");
        }
        Err(reason) => {
            assert_eq!((&auto, auto.why_cpu()), (&Device::cpu(), Some(&reason)));
            assert_eq!(reason.kind(), ErrorKind::Unavailable);
            let ways_out = ["install", "nvidia-smi", "newer card", "`cuda` feature"];
            assert!(ways_out.iter().any(|way| reason.to_string().contains(way)), "{reason}");
        }
    }
}

#[test]
fn cuda_never_falls_back() {
    let error = Device::cuda(4096).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(Device::cuda(0).is_err() || error.to_string().contains("no GPU 4096"), "{error}");
}

#[test]
fn a_cpu_that_was_asked_for_needs_no_excuse() {
    let cpu = Device::cpu();
    assert!(cpu.is_cpu() && cpu.why_cpu().is_none());
    assert_eq!(cpu.to_string(), "cpu");
}
