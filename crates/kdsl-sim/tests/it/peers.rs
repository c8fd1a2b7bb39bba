//! Runs PTX that this project did not write: nvcc's, for the baselines of the benchmark.

use std::process::Command;

use bytemuck::Pod;
use half::f16;
use kdsl_sim::{Module, Options};
use num_bigint::BigUint;

use crate::harness::{launch_of, read_only, writable};
use crate::skip::skip;

struct Peer {
    name: &'static str,
    module: Module,
}

impl Peer {
    fn compile(name: &'static str, defines: &[&str]) -> Option<Peer> {
        let source = format!(
            "{}/../../tests/bench/peers/{name}.cu",
            env!("CARGO_MANIFEST_DIR")
        );
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-arch=sm_90", "-ptx", "-lineinfo", "-o", "-", &source]);
        let Ok(output) = nvcc
            .args(defines.iter().map(|it| format!("-D{it}")))
            .output()
        else {
            skip("there is no nvcc");
            return None;
        };
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let module = Module::parse(std::str::from_utf8(&output.stdout).unwrap()).unwrap();
        Some(Peer { name, module })
    }

    /// Every peer has one output, as long as its inputs.
    fn run<T: Pod>(&self, grid: [u32; 2], threads: u32, inputs: &[&[T]]) -> Vec<T> {
        let mut out = vec![T::zeroed(); inputs[0].len()];
        let mut buffers: Vec<_> = inputs.iter().map(|input| read_only("in", input)).collect();
        buffers.push(writable("out", &mut out));
        let launch = launch_of(self.name, [grid[0], grid[1], 1], threads, buffers);
        let mut globals = self.module.globals();
        self.module
            .launch(launch, &mut globals, &Options::default())
            .unwrap();
        out
    }
}

fn random_words(count: usize, mut state: u64) -> Vec<u64> {
    let next = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        state ^ state >> 29
    };
    std::iter::repeat_with(next).take(count).collect()
}

/// In [-1, 1).
fn random_floats(count: usize, seed: u64) -> Vec<f32> {
    let float = |word| (word >> 40) as f32 / 8_388_608.0 - 1.0;
    random_words(count, seed).into_iter().map(float).collect()
}

fn random_halves(count: usize) -> Vec<u16> {
    let half = |value: f32| f16::from_f32(4.0 * value).to_bits();
    random_floats(count, 1).into_iter().map(half).collect()
}

fn check_sort(peer: &Peer, blocks: u32) {
    let mut keys = random_halves(256 * 32);
    let sorted = peer.run([blocks, 1], 128, &[&keys]);
    for row in keys.chunks_mut(32) {
        row.sort_by(|&a, &b| f16::from_bits(a).total_cmp(&f16::from_bits(b)));
    }
    assert_eq!(sorted, keys);
}

#[test]
fn merge_sort_in_local_memory_and_in_registers() {
    for extent in ["FIXED_EXTENT=0", "FIXED_EXTENT=1"] {
        let Some(peer) = Peer::compile("merge_sort", &["ROW_LEN=32", extent]) else {
            return;
        };
        check_sort(&peer, 2);
    }
}

#[test]
fn row_sort() {
    let Some(peer) = Peer::compile("row_sort", &["ROW_LEN=32"]) else {
        return;
    };
    check_sort(&peer, 1);
}

#[test]
fn mont_mul_in_plain_c_and_with_carry_chains() {
    let modulus = b"30644e72e131a029b85045b68181585d2833e84879b9709143e1f593f0000001";
    let modulus = BigUint::parse_bytes(modulus, 16).unwrap();
    let [x, y] = [1, 2].map(|seed| {
        let mut limbs = random_words(128 * 4, seed);
        limbs
            .iter_mut()
            .skip(3)
            .step_by(4)
            .for_each(|top| *top >>= 3);
        limbs
    });
    let number = |limbs: &[u64], i: usize| {
        BigUint::from_bytes_le(bytemuck::cast_slice(&limbs[4 * i..][..4]))
    };
    for form in ["PLAIN_C=0", "PLAIN_C=1"] {
        let Some(peer) = Peer::compile("mont_mul", &["CHAIN=2", form]) else {
            return;
        };
        let out = peer.run([1, 1], 128, &[&x, &y]);
        for i in 0..128 {
            let expected = number(&x, i) * number(&y, i).pow(2) % &modulus;
            assert!(number(&out, i) < modulus);
            assert_eq!((number(&out, i) << 512) % &modulus, expected);
        }
    }
}

#[test]
fn keccak() {
    let Some(peer) = Peer::compile("keccak", &["STATES=128", "UNROLL=1"]) else {
        return;
    };
    let once = peer.run([1, 1], 128, &[&[0u64; 25 * 128]]);
    let twice = peer.run([1, 1], 128, &[&once]);
    // The published first lanes after one and two permutations of the zero state.
    assert_eq!(once[..128], [0xF125_8F79_40E1_DDE7; 128]);
    assert_eq!(twice[..128], [0x2D5C_954D_F96E_CB3C; 128]);
}

#[test]
fn median() {
    let Some(peer) = Peer::compile("median", &["WIDTH=256", "HEIGHT=8", "STRIP=4"]) else {
        return;
    };
    let image = random_floats(256 * 8, 1);
    let out = peer.run([1, 2], 128, &[&image]);
    for (index, &got) in out.iter().enumerate() {
        let near = |centre: usize, step: usize, last| (centre + step).saturating_sub(2).min(last);
        let pixel =
            |i: usize| image[near(index / 256, i / 5, 7) * 256 + near(index % 256, i % 5, 255)];
        let mut window: Vec<f32> = (0..25).map(pixel).collect();
        window.sort_by(f32::total_cmp);
        assert_eq!(got, window[12], "pixel {index}");
    }
}

#[test]
fn softmax() {
    let Some(peer) = Peer::compile("softmax", &["ROW_LEN=1024", "BLOCK=128"]) else {
        return;
    };
    let rows = random_halves(3 * 1024);
    let out = peer.run([3, 1], 128, &[&rows]);
    let value = |bits: u16| f16::from_bits(bits).to_f64();
    for (row, out) in rows.chunks(1024).zip(out.chunks(1024)) {
        let total: f64 = row.iter().map(|&x| value(x).exp()).sum();
        for (&x, &got) in row.iter().zip(out) {
            let expected = value(x).exp() / total;
            assert!((value(got) - expected).abs() < 1e-3 * expected + 1e-7);
        }
    }
}

#[test]
fn cholesky() {
    let Some(peer) = Peer::compile("cholesky", &["DIM=8"]) else {
        return;
    };
    let place = |index: usize| (index / 64 * 64, index / 8 % 8, index % 8);
    let mut factors = random_floats(64 * 64, 1);
    for (index, entry) in factors.iter_mut().enumerate() {
        let (_, row, column) = place(index);
        *entry = if column > row {
            0.0
        } else {
            *entry + f32::from(row == column) * 4.0
        };
    }
    let product = |index| -> f32 {
        let (base, i, j) = place(index);
        (0..8)
            .map(|k| factors[base + 8 * i + k] * factors[base + 8 * j + k])
            .sum()
    };
    let matrices: Vec<f32> = (0..factors.len()).map(product).collect();
    for (got, expected) in peer.run([2, 1], 32, &[&matrices]).into_iter().zip(factors) {
        assert!((got - expected).abs() < 1e-4, "{got} is not {expected}");
    }
}

#[test]
fn sgemm_to_the_bit() {
    let Some(peer) = Peer::compile("sgemm", &["SIZE=128", "TILE_K=8", "COLS=8"]) else {
        return;
    };
    let [a, b] = [1, 2].map(|seed| random_floats(128 * 128, seed));
    for (index, got) in peer.run([1, 1], 256, &[&a, &b]).into_iter().enumerate() {
        let (i, j) = (index / 128, index % 128);
        let expected = (0..128).fold(0.0, |sum, k| a[128 * i + k].mul_add(b[128 * k + j], sum));
        assert_eq!(got, expected, "element {index}");
    }
}
