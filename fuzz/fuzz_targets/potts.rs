#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(file) = plmdca::ParameterFile::read(bytes) {
        file.write(std::io::sink()).unwrap();
    }
});
