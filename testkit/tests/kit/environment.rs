//! The variables that choose devices. They are read once, so each case runs in a process of its own.

use std::process::Command;

use nearkin_testkit::{devices, emulator};

/// What `lists_the_devices` prints with these variables, or its complaint.
fn listed(variables: &[(&str, &str)]) -> Result<String, String> {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "environment::lists_the_devices", "--nocapture"]);
    command.env_remove("NEARKIN_REQUIRE").env_remove("NEARKIN_DEVICES").envs(variables.iter().copied());
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    if output.status.success() { Ok(text) } else { Err(text) }
}

#[track_caller]
fn assert_fails(variables: &[(&str, &str)], words: &str) {
    let complaint = listed(variables).unwrap_err();
    assert!(complaint.contains(words), "{complaint}");
}

#[test]
fn lists_the_devices() {
    assert_eq!(devices(), devices());
    eprintln!("{:?}", devices());
}

#[test]
fn the_set_can_be_restricted() {
    assert_eq!(listed(&[("NEARKIN_DEVICES", "cpu")]).unwrap(), "[Device(cpu)]");
    emulator();
    assert_eq!(listed(&[("NEARKIN_DEVICES", "emulator")]).unwrap(), "[Device(emulator (sm_90))]");
}

#[test]
fn a_test_without_its_device_is_not_counted_as_passed() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.arg("the_set_can_be").env_remove("NEARKIN_REQUIRE").env("NEARKIN_DEVICES", "cpu").output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("needs the emulator") && report.contains("0 passed; 0 failed; 1 ignored"), "{report}");
}

#[test]
fn a_missing_level_is_skipped_unless_it_is_required() {
    let no_compiler = ("CXX", "no-such-compiler");
    assert_eq!(listed(&[no_compiler, ("NEARKIN_DEVICES", "cpu,emulator")]).unwrap(), "[Device(cpu)]");
    assert_fails(&[no_compiler, ("NEARKIN_REQUIRE", "emulator")], "asks for emulator, but");
    assert_fails(&[("NEARKIN_NVRTC", "no-such-library"), ("NEARKIN_REQUIRE", "nvrtc")], "asks for nvrtc, but");
    assert_fails(&[("CUDA_VISIBLE_DEVICES", "-1"), ("NEARKIN_REQUIRE", "cuda")], "asks for cuda, but");
}

#[test]
fn settings_that_would_test_nothing_are_errors() {
    assert_fails(&[("NEARKIN_REQUIRE", "emulator,gpu")], "unknown word \"gpu\"");
    assert_fails(&[("NEARKIN_DEVICES", "nvrtc")], "unknown word \"nvrtc\"");
    assert_fails(&[("NEARKIN_DEVICES", "cpu"), ("NEARKIN_REQUIRE", "cuda")], "leaves it out");
    assert_fails(&[("NEARKIN_DEVICES", "cuda"), ("CUDA_VISIBLE_DEVICES", "-1")], "no such device");
    assert_fails(&[("NEARKIN_SEED", "lucky")], "use a whole number");
}
