//! Every CUDA kernel against the CPU back end, at sizes that leave remainders.

mod common;

use coevo_cuda::{GlobalAttention, Matrix};
use coevo_nn::{Cuda, CudaError, Storage};
use coevo_shim::on_device;
use common::random;

/// Each width takes other kernels, or other paths through them.
const WIDTHS: [usize; 5] = [7, 16, 44, 70, 132];

fn agree(items: usize, widths: &[usize]) {
    on_device(|| {
        let cuda = Cuda::open(0).unwrap();
        widths.iter().for_each(|&width| cuda.check_size(items, width).unwrap());
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn kernels_agree_for_1_item() {
    agree(1, &WIDTHS);
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn kernels_agree_for_31_items() {
    agree(31, &WIDTHS);
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn kernels_agree_for_33_items() {
    agree(33, &WIDTHS);
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn kernels_agree_for_257_items() {
    agree(257, if coevo_shim::is_real() { &WIDTHS } else { &[8] });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn the_self_check_passes() {
    on_device(|| Cuda::open(0).unwrap().check().unwrap());
}

#[test]
#[ignore = "needs g++"]
fn the_self_check_notices_a_removed_barrier() {
    let source = include_str!("../../coevo-cuda/kernels/global_attention.cu");
    let line = 1 + source.lines().position(|line| line.contains("__syncthreads")).unwrap();
    let place = format!("global_attention.cu:{line}");
    let output = coevo_shim::without_barrier("the_self_check_passes", &place);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(errors.contains("Disagrees(\"result 0 of the global attention,"), "{errors}");
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn running_out_of_memory_ends_guarded_work_with_an_error() {
    on_device(|| {
        let cuda = Cuda::open(0).unwrap();
        let small = cuda.zeros(1, 1);
        let result = Cuda::guarded(|| (cuda.zeros(1 << 30, 1 << 10), cuda.download(&small)).1);
        assert_eq!(result, Err(CudaError::Device(coevo_cuda::Error::OutOfMemory)));
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn proteins_in_one_launch_attend_as_each_does_alone() {
    on_device(|| {
        let (device, lengths, width) = (coevo_cuda::Device::open(0).unwrap(), [33, 1, 70, 31], 54);
        let upload = |(rows, columns)| {
            let values = random((rows, columns), columns as u64) * 0.5;
            Matrix::new(device.upload(values.as_slice().unwrap()), rows, columns)
        };
        let (count, pairs) = (lengths.iter().sum(), lengths.iter().map(|n| n * n).sum());
        let inputs = [(count, width), (count, 1), (width, width), (width, 1), (1, 1)].map(upload);
        let (prior, dy) = (upload((pairs, 1)), upload((count, width + 1)).slice(0..count * width));
        let dy = Matrix::new(dy, count, width);
        let run = |lengths: &[usize], inputs: &[Matrix; 5], prior: &Matrix, dy: &Matrix| {
            let attention = GlobalAttention { lengths, inputs, prior, slope: 0.1 };
            let (output, weights) = device.global_attention(attention);
            let gradients = device.global_attention_backward(attention, &weights, dy);
            let results = [&*output, &weights].into_iter().chain(gradients.iter().map(|x| &**x));
            results.map(|result| device.download(result).unwrap()).collect::<Vec<_>>()
        };

        // Results about items and pairs follow each other, and the parameters' gradients add up.
        let (mut expected, mut rows, mut square) = (vec![Vec::new(); 7], 0..0, 0..0);
        for length in lengths {
            (rows, square) =
                (rows.end..rows.end + length, square.end..square.end + length * length);
            let mut own = inputs.clone();
            own[..2].iter_mut().for_each(|input| *input = input.band(rows.clone()));
            let alone = run(&[length], &own, &prior.band(square.clone()), &dy.band(rows.clone()));
            for (at, (all, part)) in expected.iter_mut().zip(alone).enumerate() {
                if at < 4 || all.is_empty() {
                    all.extend(part);
                } else {
                    all.iter_mut().zip(part).for_each(|(sum, x)| *sum += x);
                }
            }
        }
        for (found, expected) in run(&lengths, &inputs, &prior, &dy).iter().zip(expected) {
            let largest = expected.iter().fold(0.0f32, |largest, x| largest.max(x.abs()));
            assert_eq!(found.len(), expected.len());
            assert!(found.iter().zip(&expected).all(|(x, y)| (x - y).abs() <= 1e-3 * largest));
        }
    });
}
