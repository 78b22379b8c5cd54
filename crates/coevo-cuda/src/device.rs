//! The device and its memory.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;

use crate::Error;
use crate::driver::Driver;
use crate::launch::Kernel;

/// A GPU. Its clones share one queue of work, and any thread may use them.
#[derive(Clone)]
pub struct Device(Arc<Mutex<State>>);

pub(crate) struct State {
    pub driver: Driver,
    pub kernels: HashMap<&'static str, Kernel>,
    failure: Option<Error>,
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

impl Device {
    /// Opens the GPU of this number, counted from 0.
    ///
    /// # Errors
    /// If there is no such GPU, if it is too old, or if the driver or cuBLAS is missing.
    pub fn open(number: usize) -> Result<Self, Error> {
        let state = State { driver: Driver::open(number)?, kernels: HashMap::new(), failure: None };
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does some `work`, unless the device has failed before, and remembers if it fails.
    pub(crate) fn attempt<T>(
        &self,
        work: impl FnOnce(&mut State) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut state = self.state();
        state.failure.clone().map_or(Ok(()), Err)?;
        let result = state.driver.bind().and_then(|()| work(&mut state));
        result.inspect_err(|error| state.failure = Some(error.clone()))
    }

    /// Queues some `work`, whose failure the next wait reports.
    pub(crate) fn queue(&self, work: impl FnOnce(&mut State) -> Result<(), Error>) {
        let _ = self.attempt(work);
    }

    /// The model's name, such as "NVIDIA H100 80GB HBM3".
    pub fn name(&self) -> String {
        self.state().driver.name.clone()
    }

    /// The number of multiprocessors.
    pub fn processors(&self) -> usize {
        self.state().driver.processors
    }

    /// The bytes that can still be allocated.
    ///
    /// # Errors
    /// If the device has failed.
    pub fn free_memory(&self) -> Result<usize, Error> {
        self.attempt(|state| state.driver.free_memory())
    }

    /// Waits for all queued work.
    ///
    /// # Errors
    /// If any work so far has failed.
    pub fn synchronise(&self) -> Result<(), Error> {
        self.attempt(|state| state.driver.synchronise())
    }

    /// Room for `len` values, which are undefined. It starts at a multiple of 256 bytes.
    pub fn empty<T: Pod>(&self, len: usize) -> Buffer<T> {
        let bytes = len.saturating_mul(size_of::<T>());
        let address = self.attempt(|state| state.driver.allocate(bytes)).unwrap_or_default();
        let memory = Arc::new(Memory { device: self.clone(), address });
        Buffer { memory, start: 0, len, element: PhantomData }
    }

    /// So many zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Buffer<T> {
        let buffer = self.empty(len);
        self.queue(|state| state.driver.clear(buffer.address(), len * size_of::<T>()));
        buffer
    }

    /// Copies values to the device.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Buffer<T> {
        self.upload_bytes(bytemuck::cast_slice(values))
    }

    /// Copies the bytes of some values to the device. They need not be aligned.
    pub fn upload_bytes<T: Pod>(&self, bytes: &[u8]) -> Buffer<T> {
        assert!(bytes.len().is_multiple_of(size_of::<T>()));
        let buffer = self.empty(bytes.len() / size_of::<T>());
        self.queue(|state| state.driver.write(buffer.address(), bytes));
        buffer
    }

    /// Copies values within the device.
    pub fn copy<T: Pod>(&self, to: &Buffer<T>, from: &Buffer<T>) {
        assert_eq!(to.len, from.len);
        self.queue(|state| {
            state.driver.copy(to.address(), from.address(), to.len * size_of::<T>())
        });
    }

    /// Waits for all queued work, and copies values from the device.
    ///
    /// # Errors
    /// If any work so far has failed.
    pub fn download<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Vec<T>, Error> {
        let mut values = bytemuck::zeroed_vec(buffer.len);
        let bytes = bytemuck::cast_slice_mut(&mut values);
        self.attempt(|state| state.driver.read(bytes, buffer.address())).map(|()| values)
    }
}

/// An allocation, which is freed once the work queued so far is done.
struct Memory {
    device: Device,
    /// 0 if the allocation failed.
    address: u64,
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.address != 0 {
            let driver = &self.device.state().driver;
            // This fails only on a device that has failed, and the next wait reports that.
            let _ = driver.bind().and_then(|()| driver.free(self.address));
        }
    }
}

/// Values in a device's memory. Clones and slices share them.
#[derive(Clone)]
pub struct Buffer<T> {
    memory: Arc<Memory>,
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Some of the values.
    ///
    /// # Panics
    /// If the range goes past the end.
    #[must_use]
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        let (memory, start) = (self.memory.clone(), self.start + range.start);
        Self { memory, start, len: range.len(), element: PhantomData }
    }

    /// Whether a clone or a slice would see a change to the values.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.memory) > 1
    }

    pub(crate) fn address(&self) -> u64 {
        self.memory.address + (self.start * size_of::<T>()) as u64
    }
}
