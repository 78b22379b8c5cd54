#![no_main]

#[path = "../../crates/coevo/src/cli/eval/maps.rs"]
pub mod maps;
#[path = "../../crates/coevo-io/tests/readers/mod.rs"]
pub mod readers;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    readers::contacts(bytes);
    if let Ok(map) = readers::open(bytes).and_then(maps::Map::read) {
        let _ = map.scores.over(&coevo_io::Protein::new("a", "MKVL"));
    }
});
