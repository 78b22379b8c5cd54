//! Aligned buffers that are used again. Fresh memory costs a page fault every 4 KiB, which takes
//! longer than most kernels spend on it.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};

/// Buffers of fewer lines than this come straight from the allocator.
const SMALL: usize = 16;
/// Idle memory beyond this many lines (64 MiB) is freed before any more is allocated.
const IDLE: usize = 1 << 20;
/// The most buffers that wait for use.
const WAITING: usize = 512;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; 16]);

/// Idle buffers, the longest unused first.
static POOL: Mutex<VecDeque<Vec<Line>>> = Mutex::new(VecDeque::new());

/// Floats that start on a cache line.
pub struct Buffer {
    lines: Vec<Line>,
    len: usize,
}

impl Buffer {
    /// A buffer that holds whatever its last user left.
    pub fn stale(len: usize) -> Self {
        let needed = len.div_ceil(16);
        let reused = if needed < SMALL { None } else { take(needed) };
        Self { lines: reused.unwrap_or_else(|| bytemuck::zeroed_vec(needed)), len }
    }

    pub fn values(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}

/// The most recently used buffer that fits, since it is the likeliest to be in a cache.
fn take(needed: usize) -> Option<Vec<Line>> {
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(at) = pool.iter().rposition(|lines| (needed..2 * needed).contains(&lines.len())) {
        return pool.remove(at);
    }
    // Freeing as much as is about to be allocated keeps the total near the most ever in use.
    let idle: usize = pool.iter().map(Vec::len).sum();
    let mut excess = idle.saturating_sub(IDLE).min(needed);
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
        if self.lines.len() >= SMALL {
            let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
            if pool.len() == WAITING {
                pool.pop_front();
            }
            pool.push_back(std::mem::take(&mut self.lines));
        }
    }
}
