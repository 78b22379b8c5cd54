//! The device, its products and its sums, against plain loops.

use coevo_cuda::{Device, Error, Matrix, Product};
use coevo_shim::on_device;

/// Small whole numbers, whose sums and products are exact in any order and precision.
fn whole(device: &Device, rows: usize, columns: usize) -> (Vec<f32>, Matrix) {
    let values: Vec<_> = (0..rows * columns).map(|at| (at * at % 13) as f32 - 6.0).collect();
    let matrix = Matrix::new(device.upload(&values), rows, columns);
    (values, matrix)
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn band_sums_agree() {
    on_device(|| {
        let device = Device::open(0).unwrap();
        for (bands, rows, columns) in [(1, 1, 1), (31, 31, 5), (2, 257, 33), (1, 257 * 257, 3)] {
            let (values, x) = whole(&device, bands * rows, columns);
            let mut expected = vec![0.0; bands * columns];
            for (at, value) in values.iter().enumerate() {
                expected[at / (rows * columns) * columns + at % columns] += value;
            }
            assert_eq!(device.download(&device.band_sums(&x, bands)).unwrap(), expected);
        }
    });
}

#[test]
#[ignore = "needs g++"]
fn a_removed_barrier_fails_a_test() {
    let source = include_str!("../kernels/sums.cuh");
    let line = 1 + source.lines().position(|line| line.contains("__syncthreads")).unwrap();
    let run = |line| coevo_shim::without_barrier("band_sums_agree", &format!("sums.cuh:{line}"));
    assert!(run(line - 1).status.success());
    assert!(String::from_utf8_lossy(&run(line).stderr).contains("`left == right` failed"));
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn batched_and_transposed_products_agree() {
    on_device(|| {
        let device = Device::open(0).unwrap();
        let ((a, left), (b, right)) = (whole(&device, 2 * 5, 3), whole(&device, 2 * 5, 7));
        let (mut expected, out) = whole(&device, 2 * 3, 7);
        for (at, sum) in expected.iter_mut().enumerate() {
            let terms = (at / 21 * 5..).take(5).map(|k| a[k * 3 + at / 7 % 3] * b[k * 7 + at % 7]);
            *sum += 0.5 * terms.sum::<f32>();
        }
        let options = Product { scale: 0.5, batches: 2, ..Product::ADD };
        device.product_into(&out, left.t(), &right, options);
        assert_eq!(device.download(&out).unwrap(), expected);
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_failure_is_reported_by_every_later_wait() {
    on_device(|| {
        assert!(matches!(Device::open(999), Err(Error::NoDevice { wanted: 999, .. })));
        let device = Device::open(0).unwrap();
        let sums = device.column_sums(&device.matrix(1 << 30, 1 << 10));
        assert_eq!(device.download(&sums), Err(Error::OutOfMemory));
        assert_eq!(device.synchronise(), Err(Error::OutOfMemory));
    });
}

#[test]
fn a_missing_driver_or_gpu_is_an_error_and_no_panic() {
    assert!(Device::open(999).is_err());
}
