//! Every call into the driver and cuBLAS.
//!
//! The device's memory is never mapped into the host's, so a wrong address or a faulty kernel can
//! spoil results or stop the device, but cannot touch anything that Rust owns. That is why the
//! functions here are safe to call.

#![allow(unsafe_code, reason = "these are C libraries")]

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cudarc::cublas::sys as blas;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use crate::Error;
use crate::launch::Grid;
use crate::product::Gemm;

type Result<T = ()> = std::result::Result<T, Error>;

/// Calls the driver. Its arguments must be live handles, and pointers to values of the right type.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: the library was probed, and every caller is in this file and keeps to the above.
        let status = unsafe { sys::$function($($argument),*) };
        checked(status, stringify!($function))
    }};
}

/// The same for cuBLAS.
macro_rules! call_blas {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: as in `call`.
        match unsafe { blas::$function($($argument),*) } {
            blas::cublasStatus_t::CUBLAS_STATUS_SUCCESS => Ok(()),
            blas::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => Err(Error::OutOfMemory),
            status => Err(Error::Failed { call: stringify!($function), status: format!("{status:?}") }),
        }
    }};
}

fn checked(status: CUresult, call: &'static str) -> Result {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory),
        status => Err(Error::Failed { call, status: format!("{status:?}") }),
    }
}

/// One GPU, with one queue of work.
pub struct Driver {
    pub name: String,
    pub processors: usize,
    device: sys::CUdevice,
    context: sys::CUcontext,
    stream: sys::CUstream,
    blas: blas::cublasHandle_t,
    modules: Vec<(&'static str, sys::CUmodule)>,
}

/// A kernel that is ready to launch.
pub struct Function {
    handle: sys::CUfunction,
    /// The bytes of dynamic shared memory that it may have.
    shared: usize,
}

// SAFETY: any thread may use these handles once it has called `bind`.
unsafe impl Send for Driver {}
// SAFETY: as above.
unsafe impl Send for Function {}

impl Driver {
    pub fn open(wanted: usize) -> Result<Self> {
        // cudarc panics on a missing library or symbol, so both are ruled out first.
        // SAFETY: this runs the initialisers of NVIDIA's library, if there is one.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDriver);
        }
        let (mut version, mut found, mut device, mut name) = (0, 0, 0, [0u8; 256]);
        call!(cuDriverGetVersion(&raw mut version))?;
        if version < 12_000 {
            return Err(Error::OldDriver(version));
        }
        // SAFETY: it takes no pointer.
        let started = unsafe { sys::cuInit(0) };
        if started != CUresult::CUDA_ERROR_NO_DEVICE {
            checked(started, "cuInit")?;
            call!(cuDeviceGetCount(&raw mut found))?;
        }
        if wanted >= found as usize {
            return Err(Error::NoDevice { wanted, found: found as usize });
        }
        call!(cuDeviceGet(&raw mut device, wanted as i32))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        let attribute = |which| {
            let mut value = 0;
            call!(cuDeviceGetAttribute(&raw mut value, which, device)).map(|()| value as usize)
        };
        if attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? < 8
            || attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0
        {
            return Err(Error::Unsupported(name));
        }
        // SAFETY: as for the driver.
        if !unsafe { blas::is_culib_present() } {
            return Err(Error::NoBlas);
        }

        let processors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let (mut context, stream, blas, modules) = (null_mut(), null_mut(), null_mut(), Vec::new());
        call!(cuDevicePrimaryCtxRetain(&raw mut context, device))?;
        let mut driver = Self { name, processors, device, context, stream, blas, modules };
        driver.start().map(|()| driver)
    }

    fn start(&mut self) -> Result {
        self.bind()?;
        let apart = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        call!(cuStreamCreate(&raw mut self.stream, apart))?;
        // Freed memory stays in the pool, so that allocating costs no system call.
        let (mut pool, mut kept) = (null_mut(), u64::MAX);
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        call!(cuDeviceGetDefaultMemPool(&raw mut pool, self.device))?;
        call!(cuMemPoolSetAttribute(pool, threshold, (&raw mut kept).cast()))?;
        call_blas!(cublasCreate_v2(&raw mut self.blas))?;
        call_blas!(cublasSetStream_v2(self.blas, self.stream.cast()))
    }

    /// Lets the calling thread use the device.
    pub fn bind(&self) -> Result {
        call!(cuCtxSetCurrent(self.context))
    }

    pub fn free_memory(&self) -> Result<usize> {
        let (mut pool, mut free, mut total) = (null_mut(), 0, 0);
        self.synchronise()?;
        call!(cuDeviceGetDefaultMemPool(&raw mut pool, self.device))?;
        call!(cuMemPoolTrimTo(pool, 0))?;
        call!(cuMemGetInfo_v2(&raw mut free, &raw mut total)).map(|()| free)
    }

    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        call!(cuMemAllocAsync(&raw mut address, bytes.max(1), self.stream)).map(|()| address)
    }

    pub fn free(&self, address: u64) -> Result {
        call!(cuMemFreeAsync(address, self.stream))
    }

    pub fn clear(&self, address: u64, bytes: usize) -> Result {
        call!(cuMemsetD8Async(address, 0, bytes, self.stream))
    }

    /// The driver has finished with pageable memory, such as `from`, when the call returns.
    pub fn write(&self, to: u64, from: &[u8]) -> Result {
        call!(cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), self.stream))
    }

    pub fn read(&self, to: &mut [u8], from: u64) -> Result {
        call!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.stream))?;
        self.synchronise()
    }

    pub fn copy(&self, to: u64, from: u64, bytes: usize) -> Result {
        call!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream))
    }

    pub fn synchronise(&self) -> Result {
        call!(cuStreamSynchronize(self.stream))
    }

    /// Finds a kernel. The driver compiles its `ptx` the first time, and keeps the result on disk.
    pub fn function(&mut self, ptx: &'static str, name: &str) -> Result<Function> {
        let [text, name] = [ptx, name].map(|text| CString::new(text).expect("PTX is text"));
        let loaded = self.modules.iter().find(|module| module.0 == ptx);
        let (mut module, mut handle) = (loaded.map_or(null_mut(), |module| module.1), null_mut());
        if module.is_null() {
            call!(cuModuleLoadData(&raw mut module, text.as_ptr().cast()))?;
            self.modules.push((ptx, module));
        }
        call!(cuModuleGetFunction(&raw mut handle, module, name.as_ptr()))?;
        Ok(Function { handle, shared: 0 })
    }

    /// `words` holds one word for each of the kernel's parameters, with the value in its low bytes.
    pub fn launch(&self, function: &mut Function, grid: Grid, words: &mut [u64]) -> Result {
        if grid.shared > function.shared {
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(cuFuncSetAttribute(function.handle, limit, grid.shared as i32))?;
            function.shared = grid.shared;
        }
        let narrow = |size: usize| u32::try_from(size).unwrap_or(u32::MAX);
        let ([x, y, z], [width, height]) = (grid.blocks.map(narrow), grid.threads.map(narrow));
        let mut pointers: Vec<*mut c_void> =
            words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
        let (shared, pointers) = (narrow(grid.shared), pointers.as_mut_ptr());
        let (kernel, stream) = (function.handle, self.stream);
        call!(cuLaunchKernel(
            kernel,
            x,
            y,
            z,
            width,
            height,
            1,
            shared,
            stream,
            pointers,
            null_mut()
        ))
    }

    pub fn gemm(&self, gemm: &Gemm) -> Result {
        use blas::cublasComputeType_t::{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32};
        use blas::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
        use blas::cudaDataType_t::{CUDA_R_16BF, CUDA_R_32F};

        let Gemm { shape: [m, n, k], transposed, leading: [lda, ldb, ldc], batches, .. } = *gemm;
        let [op_a, op_b] = transposed.map(|yes| if yes { CUBLAS_OP_T } else { CUBLAS_OP_N });
        let [a, b, c] = gemm.addresses.map(|address| address as *mut c_void);
        let (alpha, beta) = ((&raw const gemm.alpha).cast(), (&raw const gemm.beta).cast());
        let (input, output) = (if gemm.bf16 { CUDA_R_16BF } else { CUDA_R_32F }, CUDA_R_32F);
        let compute = if gemm.tf32 { CUBLAS_COMPUTE_32F_FAST_TF32 } else { CUBLAS_COMPUTE_32F };
        let (handle, any) = (self.blas, blas::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT);
        let [step_a, step_b, step_c] = gemm.steps;
        if batches == 1 {
            return call_blas!(cublasGemmEx(
                handle, op_a, op_b, m, n, k, alpha, a, input, lda, b, input, ldb, beta, c, output,
                ldc, compute, any
            ));
        }
        call_blas!(cublasGemmStridedBatchedEx(
            handle, op_a, op_b, m, n, k, alpha, a, input, lda, step_a, b, input, ldb, step_b, beta,
            c, output, ldc, step_c, batches, compute, any
        ))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // Nothing can be done about a failure here.
        let _ = self.bind().and_then(|()| self.synchronise());
        if !self.blas.is_null() {
            let _ = call_blas!(cublasDestroy_v2(self.blas));
        }
        for &(_, module) in &self.modules {
            let _ = call!(cuModuleUnload(module));
        }
        if !self.stream.is_null() {
            let _ = call!(cuStreamDestroy_v2(self.stream));
        }
        let _ = call!(cuDevicePrimaryCtxRelease_v2(self.device));
    }
}
