//! Small blocks from free lists, and the rest from the standard allocator.
//!
//! Every string that crosses the boundary is an allocation, and a call makes a hundred thousand of them.
//! General allocators spend a tenth of a short plan on merging and splitting those blocks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// Sizes are rounded up to a multiple of this, which is also the alignment of every small block.
const GRAIN: usize = 8;
const LARGEST_SMALL: usize = 256;
/// Small blocks are cut from chunks, which are never given back.
const CHUNK: Layout = Layout::new::<[u64; 32 * 1024]>();

pub(crate) struct FreeLists {
    /// By size in grains: the first free block, which holds the address of the next.
    free: [Cell<*mut u8>; LARGEST_SMALL / GRAIN + 1],
    /// The unused end of the latest chunk, and its size.
    rest: Cell<(*mut u8, usize)>,
}

// SAFETY: without atomics, WebAssembly has one thread.
#[cfg(all(target_arch = "wasm32", not(target_feature = "atomics")))]
unsafe impl Sync for FreeLists {}

impl FreeLists {
    pub(crate) const fn new() -> Self {
        Self { free: [const { Cell::new(ptr::null_mut()) }; _], rest: Cell::new((ptr::null_mut(), 0)) }
    }

    fn list_for(&self, layout: Layout) -> Option<&Cell<*mut u8>> {
        self.free.get(layout.size().div_ceil(GRAIN)).filter(|_| layout.align() <= GRAIN)
    }

    fn cut(&self, size: usize) -> *mut u8 {
        let (mut block, mut left) = self.rest.get();
        if left < size {
            // SAFETY: a chunk is not empty.
            (block, left) = (unsafe { System.alloc(CHUNK) }, CHUNK.size());
        }
        if !block.is_null() {
            self.rest.set((block.wrapping_add(size), left - size));
        }
        block
    }
}

// SAFETY: a layout always maps to the same list, or always to `System`. A block is in a list only while it is free,
// and it is large enough and aligned for the address that it then holds, since no layout is empty.
unsafe impl GlobalAlloc for FreeLists {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match self.list_for(layout) {
            None => unsafe { System.alloc(layout) },
            Some(list) if list.get().is_null() => self.cut(layout.size().next_multiple_of(GRAIN)),
            Some(list) => list.replace(unsafe { list.get().cast::<*mut u8>().read() }),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.list_for(layout) {
            None => unsafe { System.dealloc(block, layout) },
            Some(list) => unsafe { block.cast::<*mut u8>().write(list.replace(block)) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            let resized = Layout::from_size_align_unchecked(size, layout.align());
            if self.list_for(layout).is_none() && self.list_for(resized).is_none() {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(resized);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_keep_their_bytes_through_any_mix_of_calls() {
        let (lists, mut rng) = (FreeLists::new(), fastrand::Rng::with_seed(1));
        let mut live: Vec<(*mut u8, Layout, u8)> = Vec::new();
        let holds = |block: *mut u8, size: usize, byte: u8| {
            unsafe { std::slice::from_raw_parts(block, size) }.iter().all(|each| *each == byte)
        };
        for _ in 0..50_000 {
            let (size, byte) = (rng.usize(1..2 * LARGEST_SMALL), rng.u8(..));
            let (block, layout) = if live.is_empty() || rng.bool() {
                let layout = Layout::from_size_align(size, 1 << rng.u32(0..6)).unwrap();
                (unsafe { lists.alloc(layout) }, layout)
            } else {
                let (block, layout, written) = live.swap_remove(rng.usize(..live.len()));
                assert!(holds(block, layout.size(), written));
                if rng.bool() {
                    unsafe { lists.dealloc(block, layout) };
                    continue;
                }
                let moved = unsafe { lists.realloc(block, layout, size) };
                assert!(holds(moved, size.min(layout.size()), written));
                (moved, Layout::from_size_align(size, layout.align()).unwrap())
            };
            assert_eq!(block.addr() % layout.align(), 0);
            unsafe { block.write_bytes(byte, size) };
            live.push((block, layout, byte));
        }
        assert!(live.iter().all(|&(block, layout, byte)| holds(block, layout.size(), byte)));
    }
}
