//! Hands a call's arguments to the runtime, with the interpreter's lock released.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{slice, thread};

use kdsl_abi::{Param, ParamKind, Signature};
use kdsl_runtime::{
    Argument, ArrayForm, LaunchOptions, Loaded, Memory, check_sharing, refusal, sim,
};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::array::{Array, Place};
use crate::call::{Call, Given};
use crate::errors::Stage;
use crate::value::Bytes;

/// How often a simulated launch looks for Ctrl-C, which takes the interpreter's lock.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

pub fn launch(py: Python, loaded: &Loaded, call: &Call, step_limit: u64) -> PyResult<()> {
    let module = loaded.module();
    let signature = &module.kernels[0].signature;
    let fail = |e: kdsl::Error| Stage::Launching.exception(py, e.with_sources(&module.sources));
    let values = encode_values(signature, call).map_err(fail)?;
    let mut arguments = arguments(signature, call, &values).map_err(fail)?;
    let options = LaunchOptions {
        grid: call.grid,
        stream: call.stream.stream(),
        ..LaunchOptions::default()
    };
    let mut lines = Vec::new();
    let mut run = |options: &LaunchOptions| {
        let mut print = |line: &str| lines.push(line.to_owned());
        py.detach(|| loaded.launch(0, &mut arguments, options, &mut print))
    };
    let outcome = match call.place {
        Place::Gpu(_) => run(&options),
        Place::Host => interruptibly(step_limit, |simulator| {
            run(&LaunchOptions {
                simulator,
                ..options
            })
        })?,
    };
    // Through Python, so that notebooks and test runners see them.
    for line in lines {
        py.import("builtins")?.call_method1("print", (line,))?;
    }
    outcome.map(drop).map_err(fail)
}

/// Fails with what a signal's handler raised, such as `KeyboardInterrupt`.
fn interruptibly<T>(step_limit: u64, run: impl FnOnce(sim::Options) -> T) -> PyResult<T> {
    let (caller, last_look) = (thread::current().id(), Mutex::new(Instant::now()));
    let (cancel, raised) = (AtomicBool::new(false), OnceLock::new());
    let progress = |_| {
        if thread::current().id() == caller
            && let Ok(mut last_look) = last_look.lock()
            && last_look.elapsed() > SIGNAL_INTERVAL
        {
            *last_look = Instant::now();
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                raised.get_or_init(|| error);
                cancel.store(true, Relaxed);
            }
        }
    };
    let outcome = run(sim::Options {
        step_limit,
        progress: Some(&progress),
        cancel: Some(&cancel),
        ..sim::Options::default()
    });
    raised.into_inner().map_or(Ok(outcome), Err)
}

/// One for each parameter, and empty for all but the values given.
fn encode_values(signature: &Signature, call: &Call) -> kdsl::Result<SmallVec<[Bytes; 8]>> {
    let encode = |(param, given): (&Param, &Given)| match (&param.kind, given) {
        (ParamKind::Value(ty), Given::Value(value)) => value.encode(param, ty),
        _ => Ok(Bytes::new()),
    };
    signature
        .params
        .iter()
        .zip(&call.given)
        .map(encode)
        .collect()
}

fn arguments<'a>(
    signature: &Signature,
    call: &'a Call,
    values: &'a [Bytes],
) -> kdsl::Result<SmallVec<[Argument<'a>; 8]>> {
    let mut arguments = SmallVec::new();
    for (index, (param, given)) in signature.params.iter().zip(&call.given).enumerate() {
        arguments.push(match given {
            Given::Omitted => Argument::Omitted,
            Given::Value(_) => Argument::Value(&values[index]),
            Given::Buffer(array) => {
                if is_written(param) && array.is_read_only {
                    let title = format!("`{}` is written, but got a read-only array", param.name);
                    return Err(refusal(param, title).into());
                }
                Argument::Buffer {
                    shape: Some(array.element_shape(&ArrayForm::of(param))?),
                    memory: Memory::Device {
                        address: array.address,
                        bytes: array.bytes(),
                    },
                }
            }
        });
    }
    // Only now is it known that no array which the kernel writes is read-only.
    if call.place == Place::Host {
        for (index, array) in call.arrays() {
            if let Argument::Buffer { memory, .. } = &mut arguments[index] {
                *memory = host_memory(signature, call, index, array)?;
            }
        }
    }
    Ok(arguments)
}

/// No two of the slices that this gives for one call overlap, unless both are only read.
fn host_memory<'a>(
    signature: &Signature,
    call: &'a Call,
    index: usize,
    array: &'a Array,
) -> kdsl::Result<Memory<'a>> {
    let (params, own) = (&signature.params, array.addresses());
    if own.is_empty() {
        return Ok(Memory::HostMut(&mut []));
    }
    if !signature.may_alias {
        for (other, _) in overlapping(call, &own).filter(|(other, _)| *other > index) {
            check_sharing(&params[index], &params[other])?;
        }
    }
    let whole = match signature.may_alias {
        true => joined(call, own.clone()),
        false => own.clone(),
    };
    let sharers = || overlapping(call, &whole).map(|(other, _)| other);
    if !sharers().any(|other| is_written(&params[other])) {
        // SAFETY: the array's library vouches for these bytes while the call holds the array, and
        // no buffer that the kernel writes overlaps them.
        let bytes = unsafe { slice::from_raw_parts(own.start as *const u8, own.len()) };
        return Ok(Memory::Host(bytes));
    }
    let holder = sharers().next().unwrap_or(index);
    let bytes = match holder == index {
        // SAFETY: `whole` is a chain of overlapping arrays that the call holds, one of them
        // writable, and of those only the first takes it.
        true => unsafe { slice::from_raw_parts_mut(whole.start as *mut u8, whole.len()) },
        false => &mut [],
    };
    Ok(match sharers().count() {
        1 => Memory::HostMut(bytes),
        _ => Memory::Shared {
            holder,
            whole: bytes,
            part: own.start - whole.start..own.end - whole.start,
        },
    })
}

/// The range, with every array that overlaps it directly or through others.
fn joined(call: &Call, range: Range<usize>) -> Range<usize> {
    let join = |a: Range<usize>, (_, b): (_, Range<usize>)| a.start.min(b.start)..a.end.max(b.end);
    let wider = overlapping(call, &range).fold(range.clone(), join);
    if wider == range {
        range
    } else {
        joined(call, wider)
    }
}

fn overlapping(call: &Call, range: &Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let all = call.arrays().map(|(at, array)| (at, array.addresses()));
    all.filter(|(_, other)| other.start.max(range.start) < other.end.min(range.end))
}

fn is_written(param: &Param) -> bool {
    param.buffer().is_some_and(|buffer| buffer.mutable)
}
