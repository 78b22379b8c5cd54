//! Choosing between the CPU and a GPU.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use coevo_cuda::Error::{NoDevice, NoDriver};
use coevo_nn::{Cuda, CudaError, Precision};

/// The bytes that `auto` wants free on a GPU: enough for ESM-2 650M and the contacts of a window.
const LEAST_FREE: usize = 4_000_000_000;

/// What `--device` asks for. It is parsed from `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The first GPU if it can be used, and else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU of this number, counted from 0.
    Cuda(usize),
}

/// Where to compute.
#[derive(Clone, Debug, Default)]
pub enum Device {
    /// On the CPU.
    #[default]
    Cpu,
    /// On a GPU.
    Cuda(Cuda),
}

impl FromStr for Choice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => (text.strip_prefix("cuda:").and_then(|number| number.parse().ok()))
                .map(Self::Cuda)
                .context("expected auto, cpu, cuda, or cuda:N for the GPU of that number"),
        }
    }
}

impl Choice {
    /// Finds the device. A GPU is first checked against the CPU on a small problem.
    ///
    /// If `auto` finds a GPU that it cannot use, `note` is told why. It does not look for one if
    /// the `precision` is `f32`, which only the CPU has.
    pub fn open(self, precision: Precision, note: impl FnOnce(String)) -> Result<Device> {
        match self {
            Self::Cuda(number) => {
                ensure!(precision != Precision::F32, "`--precision f32` needs `--device cpu`");
                let cuda = Cuda::open(number).map_err(anyhow::Error::from);
                cuda.and_then(checked).with_context(|| format!("cannot use CUDA device {number}"))
            }
            Self::Auto if precision != Precision::F32 => {
                let cuda = match Cuda::open(0) {
                    Err(CudaError::Device(NoDriver | NoDevice { .. })) => return Ok(Device::Cpu),
                    cuda => cuda.map_err(anyhow::Error::from),
                };
                Ok(cuda.and_then(roomy).and_then(checked).unwrap_or_else(|why| {
                    note(format!("using the CPU, because {why}"));
                    Device::Cpu
                }))
            }
            Self::Auto | Self::Cpu => Ok(Device::Cpu),
        }
    }
}

fn checked(cuda: Cuda) -> Result<Device> {
    cuda.check()?;
    plmdca::check_device(cuda.device())?;
    Ok(Device::Cuda(cuda))
}

fn roomy(cuda: Cuda) -> Result<Cuda> {
    let free = cuda.device().free_memory()?;
    ensure!(free >= LEAST_FREE, "the GPU has only {} MB free", free / 1_000_000);
    Ok(cuda)
}

impl Device {
    /// The GPU, as [`plmdca::Plm::device`] takes it.
    pub fn gpu(&self) -> Option<plmdca::Device> {
        match self {
            Self::Cpu => None,
            Self::Cuda(cuda) => Some(cuda.device().clone()),
        }
    }
}

/// `CPU`, or the GPU's model.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("CPU"),
            Self::Cuda(cuda) => f.write_str(&cuda.device().name()),
        }
    }
}
