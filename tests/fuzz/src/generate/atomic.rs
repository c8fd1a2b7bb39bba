//! Atomics whose results do not depend on the order of the threads.

use kdsl_abi::Scalar;

use super::Generator;
use super::scope::Storage;

impl Generator {
    /// On a place that no other thread touches, so its result is certain.
    pub(super) fn own_atomic(&mut self) -> Option<String> {
        let suits = |scalar: &Scalar| scalar.is_float() || scalar.bytes() >= 4;
        let variable = self.variable(|v| {
            v.storage == Storage::Memory && v.is_mutable && v.ty.scalars().iter().any(suits)
        })?;
        let scalar = variable.ty.scalars().into_iter().find(suits)?;
        let ty = scalar.into();
        let (place, value) = (self.part(&variable, &ty).text, self.expression(&ty));
        let call = match self.pick(&[
            "add", "min", "max", "and", "or", "xor", "swap", "cas", "load", "store",
        ]) {
            _ if scalar.is_float() => format!("atomic_add(&mut {place}, {value})"),
            "store" => return Some(format!("atomic_store(&mut {place}, {value});")),
            "load" => format!("atomic_load(&mut {place})"),
            "cas" => format!("atomic_cas(&mut {place}, {}, {value})", self.leaf(&ty)),
            name => format!("atomic_{name}(&mut {place}, {value})"),
        };
        Some(self.bind(&ty, &call))
    }

    /// Each of the array's four elements has one operation. Floats get small whole numbers, whose
    /// sum is exact.
    pub(super) fn contended_atomic(&mut self, array: &str, scalar: Scalar) -> String {
        let slot = self.rng.usize(..4);
        let (name, value) = match scalar.is_float() {
            true => ("add", format!("{} as {scalar}", self.below(Scalar::U32, 8))),
            false => (["add", "min", "max", "xor"][slot], self.number(scalar)),
        };
        format!("atomic_{name}(&mut {array}[{slot}], {value});")
    }
}
