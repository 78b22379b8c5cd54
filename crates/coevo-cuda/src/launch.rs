//! Launching a kernel, with its arguments checked against its PTX.

use std::collections::hash_map::Entry;

use crate::driver::Function;
use crate::{Buffer, Device, Matrix};

/// The threads of a block, where a kernel has no reason to choose. It is `BLOCK` in `common.cuh`.
pub const BLOCK: usize = 256;
pub const WARP: usize = 32;

/// The geometry of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The second and third must be less than 65,536.
    pub blocks: [usize; 3],
    pub threads: [usize; 2],
    /// The bytes behind `dynamic_shared`. Every supported GPU has 99 KB.
    pub shared: usize,
}

impl Grid {
    pub fn new(blocks: [usize; 3], threads: usize) -> Self {
        Self { blocks, threads: [threads, 1], shared: 0 }
    }

    /// At least so many `threads`, in blocks of [`BLOCK`].
    pub fn covering(threads: usize) -> Self {
        Self::new([threads.div_ceil(BLOCK), 1, 1], BLOCK)
    }
}

/// An argument, before it takes the width of its parameter.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Address(u64),
    Integer(u64),
    Real(f64),
}

/// What a kernel can be given: buffers for pointers, `None` for a null pointer, `usize` and `bool`
/// for `int` or `Size`, and floats.
pub trait Argument {
    fn value(&self) -> Value;
}

macro_rules! arguments {
    ($(impl$(<$T:ident>)? for $type:ty: |$x:ident| $value:expr;)*) => {$(
        impl$(<$T>)? Argument for $type {
            fn value(&self) -> Value {
                let $x = self;
                $value
            }
        }
    )*};
}

arguments! {
    impl<T> for Buffer<T>: |buffer| Value::Address(buffer.address());
    impl<T> for Matrix<T>: |matrix| Value::Address(matrix.address());
    impl for usize: |x| Value::Integer(*x as u64);
    impl for bool: |x| Value::Integer((*x).into());
    impl for f32: |x| Value::Real((*x).into());
    impl for f64: |x| Value::Real(*x);
}

impl<T: Argument> Argument for &T {
    fn value(&self) -> Value {
        T::value(self)
    }
}

impl<T: Argument> Argument for Option<&T> {
    fn value(&self) -> Value {
        self.map_or(Value::Address(0), T::value)
    }
}

pub struct Kernel {
    function: Function,
    /// The PTX type of each parameter.
    parameters: Vec<&'static str>,
}

fn parameters(ptx: &'static str, name: &str) -> Vec<&'static str> {
    let entry = ptx.split_once(&format!(".entry {name}("));
    let (_, rest) = entry.unwrap_or_else(|| panic!("no kernel {name}: run `cargo xtask kernels`"));
    let list = rest.split(')').next().unwrap_or_default();
    list.split(',').filter_map(|parameter| parameter.split_whitespace().nth(1)).collect()
}

impl Device {
    /// Queues the kernel of this `name`, which no other file may use.
    ///
    /// # Panics
    /// If the arguments do not fit its parameters.
    pub(crate) fn launch(
        &self,
        ptx: &'static str,
        name: &'static str,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) {
        if grid.blocks.contains(&0) {
            return;
        }
        self.queue(|state| {
            let kernel = match state.kernels.entry(name) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Kernel {
                    parameters: parameters(ptx, name),
                    function: state.driver.function(ptx, name)?,
                }),
            };
            assert_eq!(arguments.len(), kernel.parameters.len(), "the arguments of {name}");
            let word = |(argument, kind): (&&dyn Argument, &&str)| match (argument.value(), *kind) {
                (Value::Address(x) | Value::Integer(x), ".u64") => x,
                (Value::Integer(x), ".u32") if i32::try_from(x).is_ok() => x,
                (Value::Real(x), ".f32") => (x as f32).to_bits().into(),
                (Value::Real(x), ".f64") => x.to_bits(),
                (value, kind) => panic!("{name} takes {kind}, not {value:?}"),
            };
            let mut words: Vec<_> = arguments.iter().zip(&kernel.parameters).map(word).collect();
            state.driver.launch(&mut kernel.function, grid, &mut words)
        });
    }
}
