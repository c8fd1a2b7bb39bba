//! NumPy's `.npy` files. Nothing in a header is trusted until the data is seen to be there.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use kdsl::Result;
use kdsl_abi::{Diagnostic, Scalar};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::Array;
use super::array::{check_memory, zeroed};

/// The header of a plain array is a small fraction of this.
const HEADER_BYTES: u64 = 1 << 16;

/// `name` is the parameter that it is for. A complex number becomes a last dimension of 2.
pub fn read(name: &str, path: &Path) -> Result<Array<'static>> {
    let file = File::open(path).map_err(|cause| unreadable(name, path, cause))?;
    let length = file.metadata().ok().filter(|found| found.is_file());
    read_from(name, path, file, length.map(|found| found.len()))
}

/// `length` is that of the whole file, where it is known.
pub fn read_from(
    name: &str,
    path: &Path,
    mut file: impl Read,
    length: Option<u64>,
) -> Result<Array<'static>> {
    let unreadable = |cause| unreadable(name, path, cause);
    let header = read_header(&mut file).map_err(unreadable)?;
    let (scalar, parts, is_big_endian) = element(name, &header.dtype())?;
    let item = u64::from(scalar.bytes()) * parts;
    let size = header.len().saturating_mul(item);
    let cut_short = || {
        unreadable(invalid(format!(
            "it lacks some of its {size} bytes of data"
        )))
    };
    if length.is_some_and(|length| length < size) {
        return Err(cut_short().into());
    }
    check_memory(name, size)?;
    let mut bytes = zeroed(name, size)?;
    file.read_exact(&mut bytes)
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(),
            _ => unreadable(cause),
        })?;

    if is_big_endian {
        (bytes.chunks_exact_mut(scalar.bytes() as usize)).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        check_memory(name, size)?;
        let mut rows = zeroed(name, size)?;
        to_row_major(&bytes, &mut rows, &header, item as usize);
        bytes = rows;
    }
    let mut shape = header.shape().to_vec();
    shape.extend((parts > 1).then_some(parts));
    Ok(Array {
        scalar,
        shape,
        bytes: bytes.into(),
    })
}

/// NumPy takes no array whose lengths multiply past an `i64`, even if another of them is 0.
pub fn can_hold(array: &Array) -> bool {
    let grow = |size: i64, &length: &u64| size.checked_mul(length.max(1).try_into().ok()?);
    let item = array.scalar.bytes().into();
    array.shape.iter().try_fold(item, grow).is_some()
}

/// What stands before the array's bytes in its file. `bf16` is written as `uint16`.
pub fn header(array: &Array) -> Vec<u8> {
    let kind = match array.scalar {
        Scalar::Bool => 'b',
        Scalar::F16 | Scalar::F32 | Scalar::F64 => 'f',
        scalar if scalar.is_signed() => 'i',
        _ => 'u',
    };
    let bytes = array.scalar.bytes();
    let order = if bytes == 1 { '|' } else { '<' };
    let dtype = format!("{order}{kind}{bytes}").parse();
    WriteOptions::new_header_only()
        .dtype(DType::Plain(dtype.expect("every scalar has a NumPy type")))
        .shape(&array.shape)
        .writer(Vec::new())
        .write_header_only()
        .expect("writing to memory does not fail")
}

fn read_header(file: &mut impl Read) -> io::Result<NpyHeader> {
    let mut take = |bytes: &mut Vec<u8>, count: u64| match file.take(count).read_to_end(bytes)? {
        found if found as u64 == count => Ok(()),
        _ => Err(invalid("it ends inside its header")),
    };
    let mut start = Vec::new();
    let begun = take(&mut start, 8);
    if !start.starts_with(b"\x93NUMPY") {
        return Err(begun
            .err()
            .filter(|cause| cause.kind() != io::ErrorKind::InvalidData)
            .unwrap_or_else(|| invalid("it is not a .npy file, as `numpy.save` writes")));
    }
    begun?;
    let width = if start[6] == 1 { 2 } else { 4 };
    take(&mut start, width)?;
    let length = kdsl_runtime::little_endian(&start[8..]);
    let mut text = Vec::new();
    take(&mut text, length.min(HEADER_BYTES))?;
    check_header_text(&String::from_utf8_lossy(&text))?;
    NpyHeader::from_reader(start.as_slice().chain(text.as_slice()))
}

/// npyz's parser recurses without a limit, and multiplies the lengths without a check.
fn check_header_text(text: &str) -> io::Result<()> {
    if text.matches(['{', '(', '[']).count() > 2 {
        return Err(invalid(
            "its elements are records; save their bytes, as `x[..., None].view(numpy.uint8)`",
        ));
    }
    // A length may be any Python literal, such as `0xFF` or `1+1`, but NumPy writes only digits.
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_+-".contains(c));
    let is_number =
        |word: &&str| word.starts_with(|c: char| c.is_ascii_digit() || "+-".contains(c));
    let product = words.filter(is_number).try_fold(1u64, |product, number| {
        let digits = Some(number).filter(|it| it.bytes().all(|byte| byte.is_ascii_digit()))?;
        product.checked_mul(digits.parse::<u64>().ok()?.max(1))
    });
    (product.map(drop)).ok_or_else(|| invalid("its shape is malformed, or too large to be true"))
}

/// The scalar, how many make an item, and whether they are big-endian.
fn element(name: &str, dtype: &DType) -> Result<(Scalar, u64, bool)> {
    let unsupported = || {
        let title = format!(
            "`{name}` got NumPy's type {}, which kdsl lacks",
            dtype.descr()
        );
        Diagnostic::error("argument", title).help("save it as integers, floats or bools")
    };
    let DType::Plain(ty) = dtype else {
        return Err(unsupported().into());
    };
    let (scalar, parts) = match (ty.type_char(), ty.size_field()) {
        (TypeChar::Bool, 1) => (Scalar::Bool, 1),
        (TypeChar::Int, bytes @ (1 | 2 | 4 | 8)) => (Scalar::integer(bytes as u32, true), 1),
        (TypeChar::Uint, bytes @ (1 | 2 | 4 | 8)) => (Scalar::integer(bytes as u32, false), 1),
        (TypeChar::Float, 2) => (Scalar::F16, 1),
        (TypeChar::Float, 4) => (Scalar::F32, 1),
        (TypeChar::Float, 8) => (Scalar::F64, 1),
        (TypeChar::Complex, 8) => (Scalar::F32, 2),
        (TypeChar::Complex, 16) => (Scalar::F64, 2),
        _ => return Err(unsupported().into()),
    };
    Ok((scalar, parts, ty.endianness() == Endianness::Big))
}

fn to_row_major(source: &[u8], rows: &mut [u8], header: &NpyHeader, item: usize) {
    let (shape, strides) = (header.shape(), header.strides());
    let mut index = vec![0; shape.len()];
    let mut offset = 0;
    for target in rows.chunks_exact_mut(item) {
        target.copy_from_slice(&source[offset as usize * item..][..item]);
        for axis in (0..shape.len()).rev() {
            index[axis] += 1;
            offset += strides[axis];
            if index[axis] < shape[axis] {
                break;
            }
            index[axis] = 0;
            offset -= strides[axis] * shape[axis];
        }
    }
}

fn unreadable(name: &str, path: &Path, cause: io::Error) -> Diagnostic {
    let title = format!("cannot read `{}` for `{name}`: {cause}", path.display());
    Diagnostic::error("file", title)
}

fn invalid(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}
