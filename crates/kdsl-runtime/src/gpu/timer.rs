//! Times work on the default stream by the GPU's own clock.

use std::ptr::null_mut;
use std::time::Duration;

use cudarc::driver::sys;

use super::{Gpu, api, check};
use crate::{Result, Stream};

/// A point in the default stream, whose time the GPU notes when it gets there.
pub struct Event {
    gpu: Gpu,
    handle: sys::CUevent,
}

impl Event {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let _current = gpu.enter()?;
        let mut handle = null_mut();
        // SAFETY: the context is current, and the driver writes one handle.
        let status = unsafe { api::cuEventCreate(&mut handle, 0) };
        check(status, "make an event")?;
        Ok(Self {
            gpu: gpu.clone(),
            handle,
        })
    }

    /// Puts it after all that is queued.
    pub fn record(&self) -> Result<()> {
        let _current = self.gpu.enter()?;
        // SAFETY: the context is current, and `self` keeps the event alive.
        let status = unsafe { api::cuEventRecord(self.handle, Stream::default().handle()) };
        check(status, "record an event")
    }

    /// The stream must have passed both events.
    pub fn since(&self, start: &Event) -> Result<Duration> {
        let _current = self.gpu.enter()?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the driver writes one float.
        let status =
            unsafe { api::cuEventElapsedTime(&mut milliseconds, start.handle, self.handle) };
        check(status, "read the time")?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(_current) = self.gpu.enter() {
            // SAFETY: this owns the event, and the driver frees one that is still queued later.
            unsafe { api::cuEventDestroy_v2(self.handle) };
        }
    }
}
