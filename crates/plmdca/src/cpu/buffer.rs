//! Large zeroed arrays.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{Error, Result};

/// An array mapped straight from the operating system: aligned, zeroed by whichever thread first
/// touches it, and on huge pages where there are any. Small pages cost a short fit much of its time.
pub struct Buffer<T> {
    map: MmapMut,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes = len * size_of::<T>();
        // Linux aligns a map to huge pages only if its size is a multiple of them.
        let mapped = if bytes < HUGE_PAGE / 4 { bytes } else { bytes.next_multiple_of(HUGE_PAGE) };
        let map = MmapMut::map_anon(mapped).map_err(|_| Error::Allocation(bytes as u64))?;
        #[cfg(target_os = "linux")]
        let _only_a_hint = map.advise(memmap2::Advice::HugePage);
        Ok(Self { map, len, element: PhantomData })
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[..self.len * size_of::<T>()])
    }
}
