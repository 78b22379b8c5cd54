//! Aligned buffers that are used again. Fresh memory costs page faults, which take longer than most
//! kernels spend on it.

use std::alloc::{Layout, handle_alloc_error};
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use memmap2::MmapMut;

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// Idle bytes beyond this many are freed before any more are allocated.
const IDLE: usize = 256 << 20;
/// The most buffers that wait for use.
const WAITING: usize = 1024;

/// Idle buffers, the longest unused first.
static POOL: Mutex<VecDeque<MmapMut>> = Mutex::new(VecDeque::new());

/// Floats that start on a page.
pub struct Buffer {
    /// Taken only when the buffer is dropped.
    pages: Option<MmapMut>,
    len: usize,
}

impl Buffer {
    /// A buffer that holds whatever its last user left.
    pub fn stale(len: usize) -> Self {
        let bytes = (4 * len).max(1);
        // Linux aligns a map to huge pages only if its size is a multiple of them.
        let bytes = bytes.next_multiple_of(if bytes < HUGE_PAGE / 2 { PAGE } else { HUGE_PAGE });
        Self { pages: Some(take(bytes).unwrap_or_else(|| allocate(bytes))), len }
    }

    #[inline]
    pub fn values(&self) -> &[f32] {
        bytemuck::cast_slice(&self.pages.as_deref().unwrap_or_default()[..4 * self.len])
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.pages.as_deref_mut().unwrap_or_default()[..4 * self.len])
    }
}

fn allocate(bytes: usize) -> MmapMut {
    let failed = |_| handle_alloc_error(Layout::array::<u8>(bytes).unwrap_or(Layout::new::<u8>()));
    let pages = MmapMut::map_anon(bytes).unwrap_or_else(failed);
    #[cfg(target_os = "linux")]
    let _only_a_hint = pages.advise(memmap2::Advice::HugePage);
    pages
}

/// The most recently used buffer that fits, since it is the likeliest to be in a cache.
fn take(bytes: usize) -> Option<MmapMut> {
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(at) = pool.iter().rposition(|pages| (bytes..2 * bytes).contains(&pages.len())) {
        return pool.remove(at);
    }
    // Freeing as much as is about to be allocated keeps the total near the most ever in use.
    let idle: usize = pool.iter().map(|pages| pages.len()).sum();
    let mut excess = idle.saturating_sub(IDLE).min(bytes);
    while excess > 0 {
        excess = excess.saturating_sub(pool.pop_front()?.len());
    }
    None
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut copy = Self::stale(self.len);
        copy.values_mut().copy_from_slice(self.values());
        copy
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        if pool.len() == WAITING {
            pool.pop_front();
        }
        pool.extend(self.pages.take());
    }
}
