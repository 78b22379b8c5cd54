//! NVIDIA's run-time compiler, which needs no GPU. It is loaded by its path, since any other
//! version on the system would write other PTX.

#![allow(unsafe_code, reason = "NVRTC is a C library")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libloading::Library;

use super::Source;
use crate::shell::{command, run, target};

/// A driver reads no PTX from a later CUDA than its own, so this is the oldest that is supported.
const VERSION: &str = "12.0.140";
const LIBRARIES: [&str; 2] = ["libnvrtc-builtins.so.12.0", "libnvrtc.so.12"];

type Program = *mut c_void;
type Text = *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, *const Text) -> c_int;
type Get<T> = unsafe extern "C" fn(Program, *mut T) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

pub struct Nvrtc {
    library: Library,
    /// NVRTC asks for this by name, and finds it because it is loaded.
    _builtins: Library,
}

impl Nvrtc {
    /// Loads NVRTC from `target`, where pip installs it the first time.
    pub fn pinned() -> Result<Self> {
        let folder = target().join(format!("nvrtc-{VERSION}"));
        let paths = LIBRARIES.map(|name| folder.join("nvidia/cuda_nvrtc/lib").join(name));
        if !paths.iter().all(|path| path.exists()) {
            let install = "python3 -m pip install --quiet --no-deps --upgrade";
            run(command(&format!("{install} nvidia-cuda-nvrtc-cu12=={VERSION} --target"))
                .arg(&folder))?;
        }
        // SAFETY: this runs the initialisers of NVIDIA's libraries.
        let [builtins, library] = paths.map(|path| unsafe { Library::new(path) });
        Ok(Self { _builtins: builtins?, library: library? })
    }

    /// The PTX, and what the compiler had to say.
    pub fn compile(
        &self,
        source: &Source,
        headers: &[Source],
        options: &[&str],
    ) -> Result<(String, String)> {
        let files = || [source].into_iter().chain(headers);
        let (_names, names) = strings(files().map(|file| file.name.as_str()))?;
        let (_texts, texts) = strings(files().map(|file| file.text.as_str()))?;
        let (_options, options) = strings(options.iter().copied().chain(["--std=c++17"]))?;
        let (library, count, mut program) = (&self.library, headers.len() as c_int, null_mut());

        // SAFETY: the types are those of nvrtc.h, the strings outlive the calls, and each output
        // has the size that NVRTC asks for.
        unsafe {
            let create = library.get::<Create>("nvrtcCreateProgram")?;
            let [rest_texts, rest_names] = [&texts, &names].map(|all| all[1..].as_ptr());
            let status =
                create(&raw mut program, texts[0], names[0], count, rest_texts, rest_names);
            ensure!(status == 0, "NVRTC failed with status {status}");
            let compile = library.get::<Compile>("nvrtcCompileProgram")?;
            let status = compile(program, options.len() as c_int, options.as_ptr());
            let output = |name: &str| -> Result<String> {
                let mut size = 1;
                library.get::<Get<usize>>(&format!("nvrtcGet{name}Size"))?(program, &raw mut size);
                let mut bytes = vec![0; size];
                library.get::<Get<u8>>(&format!("nvrtcGet{name}"))?(program, bytes.as_mut_ptr());
                Ok(String::from_utf8_lossy(&bytes).replace('\0', ""))
            };
            let log = output("ProgramLog")?;
            ensure!(status == 0, "{log}");
            let ptx = output("PTX")?;
            library.get::<Destroy>("nvrtcDestroyProgram")?(&raw mut program);
            Ok((ptx, log))
        }
    }
}

/// C strings, and pointers to them.
fn strings<'a>(texts: impl Iterator<Item = &'a str>) -> Result<(Vec<CString>, Vec<Text>)> {
    let owned = texts.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let pointers = owned.iter().map(|text| text.as_ptr()).collect();
    Ok((owned, pointers))
}
