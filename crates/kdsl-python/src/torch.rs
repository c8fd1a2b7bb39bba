//! PyTorch's tensors and its current stream, once the user has imported it.

use kdsl_abi::Scalar;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};

use crate::array::{Array, Place, lengths, not_dense, unsupported};
use crate::dlpack::Exchange;
use crate::errors::refuse;
use crate::stream::Handle;

pub struct Torch {
    tensor: Py<PyAny>,
    exchange: Option<Exchange>,
    current_stream: Option<Py<PyAny>>,
    /// Each dtype with its scalar, and how many of those make an item.
    dtypes: Vec<(Py<PyAny>, Scalar, u64)>,
}

static TORCH: PyOnceLock<Torch> = PyOnceLock::new();

const DTYPES: [(&str, Scalar, u64); 16] = [
    ("float32", Scalar::F32, 1),
    ("float16", Scalar::F16, 1),
    ("bfloat16", Scalar::BF16, 1),
    ("float64", Scalar::F64, 1),
    ("int32", Scalar::I32, 1),
    ("int64", Scalar::I64, 1),
    ("int16", Scalar::I16, 1),
    ("int8", Scalar::I8, 1),
    ("uint8", Scalar::U8, 1),
    ("uint16", Scalar::U16, 1),
    ("uint32", Scalar::U32, 1),
    ("uint64", Scalar::U64, 1),
    ("bool", Scalar::Bool, 1),
    ("complex32", Scalar::F16, 2),
    ("complex64", Scalar::F32, 2),
    ("complex128", Scalar::F64, 2),
];

impl Torch {
    pub fn if_imported(py: Python<'_>) -> PyResult<Option<&Torch>> {
        static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        if let Some(torch) = TORCH.get(py) {
            return Ok(Some(torch));
        }
        let module = MODULES
            .import(py, "sys", "modules")?
            .get_item(intern!(py, "torch"))?;
        // It lacks `Tensor` while another thread is importing it, or where a test blocks it.
        let Some(module) = module.filter(|module| module.hasattr("Tensor").unwrap_or(false)) else {
            return Ok(None);
        };
        let dtype =
            |(name, scalar, parts)| Some((module.getattr(name).ok()?.unbind(), scalar, parts));
        // The public way builds a `Stream` object, which costs more than the whole launch.
        let current_stream = module
            .getattr("_C")?
            .getattr_opt("_cuda_getCurrentRawStream")?;
        let tensor = module.getattr("Tensor")?;
        let torch = Torch {
            exchange: Exchange::of(&tensor),
            tensor: tensor.unbind(),
            current_stream: current_stream.map(Bound::unbind),
            dtypes: DTYPES.into_iter().filter_map(dtype).collect(),
        };
        Ok(Some(TORCH.get_or_init(py, || torch)))
    }

    pub fn owns(&self, object: &Bound<PyAny>) -> PyResult<bool> {
        object.is_instance(self.tensor.bind(object.py()))
    }

    /// The current stream on a GPU.
    pub fn stream(py: Python, ordinal: usize) -> PyResult<Handle> {
        let torch = TORCH.get(py);
        match torch.and_then(|torch| torch.current_stream.as_ref()) {
            Some(current) => current.call1(py, (ordinal,))?.extract(py).map(Handle),
            None => {
                let title = "this PyTorch does not tell its stream; pass `stream=`";
                Err(refuse(py, title.into()))
            }
        }
    }

    pub fn describe(&self, name: &str, tensor: &Bound<PyAny>) -> PyResult<Array> {
        let plain = self
            .exchange
            .as_ref()
            .and_then(|exchange| exchange.describe(tensor));
        plain.map_or_else(|| self.describe_by_methods(name, tensor), Ok)
    }

    /// Slower, but it works in every version and can say what is wrong.
    fn describe_by_methods(&self, name: &str, tensor: &Bound<PyAny>) -> PyResult<Array> {
        let py = tensor.py();
        let ask = |method: &Bound<PyString>| tensor.call_method0(method)?.is_truthy();
        let dtype = tensor.getattr(intern!(py, "dtype"))?;
        let Some(&(_, scalar, parts)) = self.dtypes.iter().find(|known| known.0.is(&dtype)) else {
            return Err(unsupported(name, &dtype));
        };
        let place = if tensor.getattr(intern!(py, "is_cuda"))?.is_truthy()? {
            Place::Gpu(tensor.call_method0(intern!(py, "get_device"))?.extract()?)
        } else if tensor.getattr(intern!(py, "is_cpu"))?.is_truthy()? {
            Place::Host
        } else {
            let device = tensor.getattr("device")?;
            return Err(refuse(
                py,
                format!("`{name}` is on `{device}`, where kdsl cannot run"),
            ));
        };
        if !ask(intern!(py, "is_contiguous"))? {
            return Err(not_dense(py, name));
        }
        // Such a view is a flag on memory that holds other numbers.
        if ask(intern!(py, "is_neg"))? || (parts > 1 && ask(intern!(py, "is_conj"))?) {
            let title = format!("`{name}` is a conjugated or negated view; pass its `clone()`");
            return Err(refuse(py, title));
        }
        let mut shape = lengths(&tensor.getattr(intern!(py, "shape"))?)?;
        shape.extend((parts > 1).then_some(parts));
        let array = Array {
            address: tensor.call_method0(intern!(py, "data_ptr"))?.extract()?,
            scalar,
            shape,
            place,
            is_read_only: false,
            is_record: false,
            is_tensor: true,
            stream: None,
            _interface: None,
        };
        if array.address == 0 && array.bytes() > 0 {
            return Err(refuse(py, format!("`{name}` is a tensor with no memory")));
        }
        Ok(array)
    }
}
