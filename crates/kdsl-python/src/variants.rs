//! A kernel's compiled forms: one for each device, set of generic arguments and weaker alignment.
//!
//! The lock on compiled code is only taken with the interpreter's released, and the lock on
//! fingerprints is never held across a call, so neither can deadlock with it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kdsl::Device;
use kdsl::internal::{ArgumentShape, Inferred, KernelItem, Request, Session, Specialisation};
use kdsl_abi::Scalar;
use kdsl_runtime::Loaded;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::array::{Array, Place};
use crate::call::{Call, Given};
use crate::errors::{Stage, warn};

/// What a buffer's address is a multiple of, unless its parameter says otherwise.
const ALIGNMENT: u32 = 16;
/// The most dimensions of an array, as in NumPy.
const MAX_RANK: u64 = 64;

/// All that a launch's arguments can change in the code: each one's type, alignment and rank,
/// and the lengths that give generic arguments.
type Fingerprint = SmallVec<[u64; 16]>;

pub struct Variants {
    session: Session,
    pub item: KernelItem,
    /// For each parameter, the dimensions that give generic arguments.
    generic_axes: Vec<Vec<usize>>,
    compiled: Mutex<FxHashMap<(Place, Specialisation), Arc<Loaded>>>,
    fingerprints: Mutex<FxHashMap<(Place, Fingerprint), Arc<Loaded>>>,
}

impl Variants {
    pub fn new(session: &Session, item: KernelItem) -> Self {
        let axes = |name: &String| generic_axes(session, &item, name);
        Self {
            generic_axes: item.params.iter().map(axes).collect(),
            session: session.clone(),
            item,
            compiled: Mutex::default(),
            fingerprints: Mutex::default(),
        }
    }

    pub fn count(&self, py: Python) -> usize {
        py.detach(|| lock(&self.compiled).len())
    }

    pub fn get(&self, py: Python, call: &Call) -> PyResult<Arc<Loaded>> {
        let key = (call.place, fingerprint(call, &self.generic_axes));
        if let Some(loaded) = lock(&self.fingerprints).get(&key) {
            return Ok(Arc::clone(loaded));
        }
        let variant = (call.place, self.specialisation(call));
        let found = py.detach(|| self.find_or_compile(variant));
        let (loaded, is_new) = found.map_err(|error| Stage::Compiling.exception(py, error))?;
        if is_new {
            warn(py, &self.session.take_warnings(), self.session.sources())?;
            warn(py, loaded.warnings(), self.session.sources())?;
        }
        lock(&self.fingerprints).insert(key, Arc::clone(&loaded));
        Ok(loaded)
    }

    /// Also tells whether it is new.
    fn find_or_compile(&self, key: (Place, Specialisation)) -> kdsl::Result<(Arc<Loaded>, bool)> {
        // Held while compiling, so that threads that arrive together compile once.
        let mut compiled = lock(&self.compiled);
        if let Some(loaded) = compiled.get(&key) {
            return Ok((Arc::clone(loaded), false));
        }
        let device = match key.0 {
            Place::Host => Device::simulator(),
            Place::Gpu(ordinal) => Device::gpu(ordinal)?,
        };
        let mut request = Request::new(&self.item);
        request.specialisation = key.1.clone();
        let module = self.session.for_device(&device).compile(&[request])?.module;
        let loaded = Arc::new(Loaded::new(Arc::new(module), &device)?);
        if key.0 != Place::Host {
            // A CUDA graph may hold the code for longer than Python holds the kernel.
            std::mem::forget(Arc::clone(&loaded));
        }
        compiled.insert(key, Arc::clone(&loaded));
        Ok((loaded, true))
    }

    fn specialisation(&self, call: &Call) -> Specialisation {
        let names = &self.item.params;
        let shape = |index: usize| {
            let (scalar, shape) = form(&call.given[index])?;
            Some(ArgumentShape {
                name: names[index].clone(),
                scalar,
                shape: shape.to_vec(),
            })
        };
        let shapes: Vec<_> = (0..names.len()).filter_map(shape).collect();
        let alignments = (call.arrays()).map(|(at, array)| (names[at].clone(), alignment(array)));
        Specialisation {
            inferred: self.session.infer_generics(&self.item, &shapes),
            alignments: alignments.filter(|(_, bytes)| *bytes < ALIGNMENT).collect(),
        }
    }
}

/// `None` where the argument can tell nothing of the generic arguments.
fn form<'a>(given: &'a Given) -> Option<(Option<Scalar>, &'a [u64])> {
    match given {
        Given::Buffer(array) => Some((Some(array.scalar), &array.shape)),
        Given::Value(value) if value.scalar.is_some() || !value.shape.is_empty() => {
            Some((value.scalar, &value.shape))
        }
        _ => None,
    }
}

/// Never below its scalar's: an array that is worse than that is refused at the launch.
fn alignment(array: &Array) -> u32 {
    if array.shape.contains(&0) {
        return ALIGNMENT;
    }
    let bytes = 1 << (array.address | u64::from(ALIGNMENT)).trailing_zeros();
    array.scalar.bytes().max(bytes)
}

/// Given an array whose lengths are the numbers of its dimensions, inference answers with those.
fn generic_axes(session: &Session, kernel: &KernelItem, param: &str) -> Vec<usize> {
    let probe = ArgumentShape {
        name: param.to_owned(),
        scalar: None,
        shape: (0..MAX_RANK).collect(),
    };
    let axis = |(_, inferred)| match inferred {
        Inferred::Length(axis) => Some(axis as usize),
        Inferred::Type(_) => None,
    };
    let inferred = session.infer_generics(kernel, &[probe]);
    inferred.into_iter().filter_map(axis).collect()
}

fn fingerprint(call: &Call, generic_axes: &[Vec<usize>]) -> Fingerprint {
    let mut words = Fingerprint::new();
    for (index, given) in call.given.iter().enumerate() {
        let Some((scalar, shape)) = form(given) else {
            continue;
        };
        let alignment = match given {
            Given::Buffer(array) => alignment(array) as usize,
            _ => 0,
        };
        let scalar = scalar.map_or(0, |scalar| scalar as usize + 1);
        let facts = [index, scalar, alignment, shape.len()];
        words.push(facts.iter().fold(0, |word, &fact| word << 16 | fact as u64));
        words.extend(
            generic_axes[index]
                .iter()
                .filter_map(|&axis| shape.get(axis).copied()),
        );
    }
    words
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
