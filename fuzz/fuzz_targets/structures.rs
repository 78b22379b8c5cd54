#![no_main]

#[path = "../../crates/coevo-io/tests/readers/mod.rs"]
pub mod readers;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    readers::structures(bytes);
});
