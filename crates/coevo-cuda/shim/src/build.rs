//! Compiles the shim, beside the test programs. Only what has changed is compiled again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, io};

const FLAGS: &str = "-std=c++17 -fPIC -fno-exceptions -fno-strict-aliasing -Wall -Werror";
/// A GPU stops at a misaligned access, which most CPUs forgive.
const CHECKED: &str = "-O1 -g1 -Wno-unknown-pragmas -Wno-sign-compare \
    -fsanitize=address,alignment -fno-sanitize-recover=all -fno-sanitize-address-use-after-scope";
const FAST: &str = "-O3";

pub struct Shim {
    /// Holds `libcuda.so` and `libcublas.so`.
    pub folder: PathBuf,
    /// AddressSanitizer's library, which must be the first that a program loads.
    pub sanitizer: String,
}

pub fn shim() -> &'static Shim {
    static SHIM: OnceLock<Shim> = OnceLock::new();
    SHIM.get_or_init(|| build().expect("the shim needs g++ and the sources of coevo-cuda"))
}

fn build() -> io::Result<Shim> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (kernels, store) = (own.join("../kernels"), env::current_exe()?.with_file_name("shim"));
    fs::create_dir_all(&store)?;
    let lock = fs::File::create(store.join("lock"))?;
    lock.lock()?;

    let compile = |text: String, flags: &str| {
        let source = store.join("source.cpp");
        fs::write(&source, text)?;
        let start = || {
            let mut command = Command::new("g++");
            command.args(FLAGS.split(' ')).args(flags.split_whitespace()).arg(&source);
            command.arg("-I").arg(own).arg("-I").arg(&kernels);
            command
        };
        let object = store.join(digest(&(flags, output(start().arg("-E"))?)) + ".o");
        make(&object, start().arg("-c")).map(|()| object)
    };
    let mut objects = Vec::new();
    for file in ["threads.cpp", "driver.cpp", "blas.cpp"] {
        objects.push(compile(format!("#include \"{file}\""), FAST)?);
    }
    for entry in fs::read_dir(own.join("../ptx"))? {
        let path = entry?.path();
        let file = path.file_stem().unwrap_or_default().display();
        let mut text = format!("#include \"cuda.h\"\n#include \"{file}.cu\"\n");
        for entry in fs::read_to_string(&path)?.split(".entry ").skip(1) {
            text += &format!("REGISTER({})\n", entry.split('(').next().unwrap_or_default());
        }
        objects.push(compile(text, CHECKED)?);
    }

    objects.sort();
    let folder = store.join(digest(&objects));
    fs::create_dir_all(&folder)?;
    let mut link = Command::new("g++");
    link.args(["-shared", "-fsanitize=address,alignment", "-Wl,-z,nodelete"]).args(&objects);
    make(&folder.join("libcuda.so"), &mut link)?;
    if !folder.join("libcublas.so").exists() {
        fs::hard_link(folder.join("libcuda.so"), folder.join("libcublas.so"))?;
    }
    let sanitizer = output(Command::new("g++").arg("-print-file-name=libasan.so"))?;
    Ok(Shim { folder, sanitizer: sanitizer.trim().to_owned() })
}

fn digest(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Has the compiler write a file, unless it exists.
fn make(file: &Path, compiler: &mut Command) -> io::Result<()> {
    if !file.exists() {
        output(compiler.arg("-o").arg(file.with_extension("part")))?;
        fs::rename(file.with_extension("part"), file)?;
    }
    Ok(())
}

fn output(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
