//! The flags that choose the language model, and `coevo download`.

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use coevo::device::{Choice, Device};
use coevo::language_model::{LanguageModel, Loading};
use coevo_models::esm::Esm;
use coevo_nn::{Backend, Cpu, Precision};
use indicatif::ProgressBar;

use super::progress::Console;

/// The flags of every command that runs the language model.
#[derive(clap::Args)]
#[group(id = "language model")]
pub struct Options {
    /// ESM-2: 650m, 35m, 150m, 8m, or a folder. Contacts and sites ship for 650m and 35m
    #[arg(long, default_value_t, value_name = "SIZE|DIR")]
    pub model: LanguageModel,
    /// The precision of matrix products
    #[arg(long, value_enum, default_value = "auto")]
    precision: PrecisionFlag,
    /// Never download: the model must already be in the cache
    #[arg(long)]
    pub offline: bool,
    #[arg(from_global)]
    device: Choice,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PrecisionFlag {
    /// int8 in the language model and bf16 elsewhere, with f32 for one that the processor lacks
    Auto,
    /// bf16 where the processor has it, else f32
    Bf16,
    /// Always f32, and so on the CPU
    F32,
}

impl Options {
    pub fn precision(&self) -> Precision {
        match self.precision {
            PrecisionFlag::Auto => Precision::Int8,
            PrecisionFlag::Bf16 => Precision::Bf16,
            PrecisionFlag::F32 => Precision::F32,
        }
    }

    pub fn device(&self, console: &Console) -> Result<Device> {
        self.device.open(self.precision(), |why| console.note(why))
    }

    pub fn load<B: Backend>(&self, backend: &B, console: &Console) -> Result<Esm<B>> {
        self.model.load(backend, self.offline, &(Arc::new(observer(console)) as _))
    }
}

/// Shows the slow steps of loading.
pub fn observer(console: &Console) -> impl Fn(Loading) + Send + Sync + use<> {
    let (console, bar) = (console.clone(), Mutex::<Option<ProgressBar>>::default());
    move |step| {
        let Ok(mut bar) = bar.lock() else { return };
        match step {
            Loading::Download { done, total } => {
                let bar = bar.get_or_insert_with(|| {
                    console.note("downloading ESM-2 from huggingface.co, once");
                    console.bar("MB", Some(0))
                });
                bar.set_length(total / 1_000_000);
                bar.set_position(done / 1_000_000);
            }
            Loading::Packing => {
                *bar = None;
                console.note("packing ESM-2's weights for this processor, once");
            }
            Loading::NotCached(reason) => {
                console.note(format!(
                    "cannot keep the packed weights ({reason}); set COEVO_CACHE to start faster"
                ));
            }
        }
    }
}

/// Fetch and pack the language model, for later runs with --offline
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coevo download --model 35m")]
pub struct Download {
    #[command(flatten)]
    options: Options,
}

pub fn download(args: &Download, console: &Console) -> Result<ExitCode> {
    let options = &args.options;
    let identity = match options.device(console)? {
        Device::Cpu => options.load(&Cpu::new(options.precision()), console)?.identity().clone(),
        Device::Cuda(cuda) => options.load(&cuda, console)?.identity().clone(),
    };
    console.note(format!("{identity} is ready"));
    Ok(ExitCode::SUCCESS)
}
