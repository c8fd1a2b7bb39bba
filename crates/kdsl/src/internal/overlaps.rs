//! The memory that the overlapping buffers of a test's launch have in common.

use std::ops::Range;

use kdsl_runtime::Memory;
use kdsl_unroll::HostArgument;

/// The simulator takes the alignment of such memory from its address, which must not be luck.
const ALIGN: usize = 256;

/// An entry for each argument.
pub(super) struct Overlaps {
    /// The first argument that lies in the same variable, and this one's bytes in that variable.
    parts: Vec<Option<(usize, Range<usize>)>>,
    /// The bytes of a variable, kept for the first argument in it.
    wholes: Vec<Whole>,
}

struct Whole {
    padded: Vec<u8>,
    used: Range<usize>,
}

impl Overlaps {
    pub fn of(given: &[Option<HostArgument>]) -> Self {
        let variable_of = |given: &Option<HostArgument>| Some(given.as_ref()?.overlap?.variable);
        let part_of = |own: &Option<HostArgument>| {
            let (start, size) = (own.as_ref()?.overlap?.offset, own.as_ref()?.bytes.len());
            let holder = (given.iter()).position(|other| variable_of(other) == variable_of(own))?;
            Some((holder, start..start + size))
        };
        let parts: Vec<_> = given.iter().map(part_of).collect();
        let whole_of = |index: usize| {
            let held = parts
                .iter()
                .flatten()
                .filter(|(holder, _)| *holder == index);
            Whole::new(held.map(|(_, part)| part.end).max().unwrap_or(0))
        };
        let mut wholes: Vec<_> = (0..given.len()).map(whole_of).collect();
        for (given, part) in given.iter().zip(parts.clone()) {
            if let (Some(given), Some((holder, part))) = (given, part) {
                wholes[holder].bytes()[part].copy_from_slice(&given.bytes);
            }
        }
        Self { parts, wholes }
    }

    /// `None` for an argument that has its memory to itself.
    pub fn memories(&mut self) -> impl Iterator<Item = Option<Memory<'_>>> {
        self.parts
            .iter()
            .zip(&mut self.wholes)
            .map(|(part, whole)| {
                let (holder, part) = part.clone()?;
                Some(Memory::Shared {
                    holder,
                    whole: whole.bytes(),
                    part,
                })
            })
    }

    pub fn copy_back(mut self, given: &mut [Option<HostArgument>]) {
        for (given, part) in given.iter_mut().zip(self.parts) {
            if let (Some(given), Some((holder, part))) = (given, part) {
                given
                    .bytes
                    .copy_from_slice(&self.wholes[holder].bytes()[part]);
            }
        }
    }
}

impl Whole {
    fn new(size: usize) -> Self {
        let padded = vec![0; size + ALIGN];
        let start = padded.as_ptr().addr().wrapping_neg() % ALIGN;
        Self {
            padded,
            used: start..start + size,
        }
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.padded[self.used.clone()]
    }
}
