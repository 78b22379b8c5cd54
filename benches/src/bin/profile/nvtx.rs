//! Named ranges for Nsight.

#![allow(unsafe_code, reason = "NVTX is a C library")]

use std::ffi::{CString, c_char, c_int};

use libloading::Library;

/// NVTX's library in CUDA 13 and in CUDA 12. cudarc knows only the second.
const NAMES: [&str; 2] = ["libnvtx3interop.so.1", "libnvToolsExt.so.1"];

/// NVTX, if it is installed.
pub struct Nvtx(Option<Library>);

impl Nvtx {
    pub fn find() -> Self {
        // SAFETY: this runs the initialisers of NVIDIA's library.
        Self(NAMES.iter().find_map(|&name| unsafe { Library::new(name) }.ok()))
    }

    /// Does some `work` inside a range.
    pub fn range<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let Some(library) = &self.0 else { return work() };
        let name = CString::new(name).expect("a name is text");
        // SAFETY: the types are those of nvToolsExt.h, and the name outlives the range.
        unsafe {
            let push =
                library.get::<unsafe extern "C" fn(*const c_char) -> c_int>("nvtxRangePushA");
            let pop = library.get::<unsafe extern "C" fn() -> c_int>("nvtxRangePop");
            let (Ok(push), Ok(pop)) = (push, pop) else { return work() };
            push(name.as_ptr());
            let result = work();
            pop();
            result
        }
    }
}
