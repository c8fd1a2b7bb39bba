//! Finds where an array's memory is, and what it holds, without a copy and without importing its
//! library: all but PyTorch's through `__cuda_array_interface__` or `__array_interface__`.

use std::fmt;
use std::ops::Range;

use kdsl_abi::Scalar;
use kdsl_runtime::ArrayForm;
use kdsl_runtime::gpu::Gpu;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use smallvec::SmallVec;

use crate::errors::{Stage, refuse};
use crate::stream::Handle;
use crate::torch::Torch;

pub type Shape = SmallVec<[u64; 4]>;

/// Dense and row-major. It is valid while the object that it describes lives.
pub struct Array {
    pub address: u64,
    pub scalar: Scalar,
    /// A complex number or a record is a last dimension.
    pub shape: Shape,
    pub place: Place,
    pub is_read_only: bool,
    /// Of a structured dtype, whose last dimension is the bytes of a record.
    pub is_record: bool,
    pub is_tensor: bool,
    /// The stream that its library is using, where the array itself tells.
    pub stream: Option<Handle>,
    /// It may be the memory's only owner: a scalar of NumPy's makes an array for each interface.
    pub _interface: Option<Py<PyDict>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Host,
    Gpu(usize),
}

impl Array {
    /// `None` for an object that is no array. `name` is its parameter's.
    pub fn describe(name: &str, object: &Bound<PyAny>) -> PyResult<Option<Array>> {
        let py = object.py();
        if let Some(torch) = Torch::if_imported(py)?
            && torch.owns(object)?
        {
            return torch.describe(name, object).map(Some);
        }
        if let Some(interface) = object.getattr_opt(intern!(py, "__cuda_array_interface__"))? {
            let mut array = from_interface(name, object, interface.cast()?)?;
            array.place = Place::Gpu(gpu_of(name, object, &array)?);
            return Ok(Some(array));
        }
        let interface = object.getattr_opt(intern!(py, "__array_interface__"))?;
        (interface.map(|interface| from_interface(name, object, interface.cast()?))).transpose()
    }

    pub fn bytes(&self) -> u64 {
        self.shape.iter().product::<u64>() * u64::from(self.scalar.bytes())
    }

    pub fn addresses(&self) -> Range<usize> {
        self.address as usize..(self.address + self.bytes()) as usize
    }

    /// Its shape in the elements of a parameter, if its type fits. Records fit any struct of their
    /// size.
    pub fn element_shape(&self, form: &ArrayForm) -> kdsl::Result<&[u64]> {
        match self.shape.split_last() {
            Some((&size, outer)) if self.is_record => {
                form.check_element(None, size).map(|()| outer)
            }
            _ => form.element_shape(self.scalar, &self.shape),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the CPU"),
            Self::Gpu(ordinal) => write!(f, "GPU {ordinal}"),
        }
    }
}

fn from_interface(name: &str, object: &Bound<PyAny>, interface: &Bound<PyDict>) -> PyResult<Array> {
    let py = object.py();
    let optional = |key| Ok::<_, PyErr>(interface.get_item(key)?.filter(|value| !value.is_none()));
    let required = |key| interface.as_any().get_item(key);
    let (scalar, parts) = element(name, object, &required(intern!(py, "typestr"))?)?;
    let mut shape = lengths(&required(intern!(py, "shape"))?)?;
    if let Some(strides) = optional(intern!(py, "strides"))? {
        let item = parts.unwrap_or(1) * u64::from(scalar.bytes());
        if !is_dense(&shape, &strides.extract::<Vec<i64>>()?, item) {
            return Err(not_dense(py, name));
        }
    }
    shape.extend(parts);
    let Ok((address, is_read_only)) = required(intern!(py, "data"))?.extract() else {
        return Err(refuse(
            py,
            format!("`{name}` does not tell where its memory is"),
        ));
    };
    // What was written to a scalar's temporary array would be lost.
    let is_temporary = interface.contains(intern!(py, "__ref"))?;
    let stream = optional(intern!(py, "stream"))?.map(|stream| stream.extract().map(Handle));
    Ok(Array {
        address,
        scalar,
        shape,
        place: Place::Host,
        is_read_only: is_read_only || is_temporary,
        is_record: scalar == Scalar::U8 && parts.is_some(),
        is_tensor: false,
        stream: stream.transpose()?,
        _interface: Some(interface.clone().unbind()),
    })
}

/// The scalar of a type such as `<f4`, and the last dimension that it brings, if any.
fn element(
    name: &str,
    object: &Bound<PyAny>,
    typestr: &Bound<PyAny>,
) -> PyResult<(Scalar, Option<u64>)> {
    let text = typestr.cast::<PyString>()?.to_str()?;
    let (kind, size) = text.split_at_checked(2).unwrap_or_default();
    Ok(match (kind, size.parse().unwrap_or(0)) {
        ("|b", 1) => (Scalar::Bool, None),
        ("<i" | "|i", bytes @ (1 | 2 | 4 | 8)) => (Scalar::integer(bytes, true), None),
        ("<u" | "|u", bytes @ (1 | 2 | 4 | 8)) => (Scalar::integer(bytes, false), None),
        ("<f", 2) => (Scalar::F16, None),
        ("<f", 4) => (Scalar::F32, None),
        ("<f", 8) => (Scalar::F64, None),
        ("<c", 8) => (Scalar::F32, Some(2)),
        ("<c", 16) => (Scalar::F64, Some(2)),
        (_, bytes) => {
            let dtype = object.getattr("dtype").unwrap_or_else(|_| typestr.clone());
            let has = |attribute| {
                dtype
                    .getattr(attribute)
                    .is_ok_and(|v| v.is_truthy().unwrap_or(true))
            };
            if dtype.str()? == "bfloat16" {
                (Scalar::BF16, None)
            } else if kind == "|V" && has("names") && has("isnative") && !has("hasobject") {
                (Scalar::U8, Some(bytes.into()))
            } else {
                return Err(unsupported(name, &dtype));
            }
        }
    })
}

/// An empty array may have no address to ask the driver about.
fn gpu_of(name: &str, object: &Bound<PyAny>, array: &Array) -> PyResult<usize> {
    let py = object.py();
    if array.bytes() == 0 {
        let id = object
            .getattr("device")
            .and_then(|device| device.getattr("id"));
        return Ok(id.and_then(|id| id.extract()).unwrap_or(0));
    }
    let owner = Gpu::owner_of(array.address).map_err(|e| Stage::Launching.exception(py, e))?;
    owner.ok_or_else(|| refuse(py, format!("`{name}` has an address that is on no GPU")))
}

/// `item` is the stride of neighbouring items. That of a dimension with one entry is of no account.
pub fn is_dense(shape: &[u64], strides: &[i64], item: u64) -> bool {
    let step = |dense: u64, (&stride, &length): (&i64, &u64)| {
        (length == 1 || stride as u64 == dense).then(|| dense.saturating_mul(length))
    };
    let dimensions = strides.iter().zip(shape);
    dimensions.rev().try_fold(item, step).is_some() || shape.contains(&0)
}

pub fn lengths(shape: &Bound<PyAny>) -> PyResult<Shape> {
    let lengths = shape.cast::<PyTuple>()?.iter_borrowed();
    lengths.map(|length| length.extract()).collect()
}

pub fn unsupported(name: &str, dtype: &Bound<PyAny>) -> PyErr {
    refuse(
        dtype.py(),
        format!("`{name}` has the dtype {dtype}, which no kernel takes"),
    )
}

pub fn not_dense(py: Python, name: &str) -> PyErr {
    refuse(
        py,
        format!("`{name}` is not contiguous in row-major order; pass a contiguous copy"),
    )
}
