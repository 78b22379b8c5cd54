#![no_main]

#[path = "../../crates/coevo/src/cli/mutate/list.rs"]
pub mod mutants;
#[path = "../../crates/coevo-io/tests/readers/mod.rs"]
pub mod readers;
#[path = "../../crates/coevo/src/cli/dca/text.rs"]
pub mod text;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = readers::open(bytes).and_then(|source| mutants::read(source, |_| Ok(())));
    let _ = readers::open(bytes).and_then(text::read_weights);
});
