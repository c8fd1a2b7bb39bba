//! Runs the IR of the random regions, as the reference for their PTX.

use cranelift_entity::SecondaryMap;
use kdsl_ir::{End, Function, InstData, InstKind, Region, Value};

pub fn run_thread(function: &Function, thread: u64, output: &mut [u64]) {
    let mut interpreter = Interpreter {
        function,
        values: SecondaryMap::new(),
        output,
        thread,
    };
    interpreter.region(function.body);
}

struct Interpreter<'a> {
    function: &'a Function,
    values: SecondaryMap<Value, u64>,
    output: &'a mut [u64],
    thread: u64,
}

impl Interpreter<'_> {
    fn region(&mut self, region: Region) -> (End, Vec<u64>) {
        let data = &self.function.regions[region];
        for &inst in &data.insts {
            let inst = &self.function.insts[inst];
            match self.inst(inst, self.read(&inst.args)) {
                (End::Yield, results) => self.write(&inst.results, &results),
                leaving => return leaving,
            }
        }
        (data.terminator.end, self.read(&data.terminator.args))
    }

    fn inst(&mut self, data: &InstData, mut args: Vec<u64>) -> (End, Vec<u64>) {
        let results = match &data.kind {
            InstKind::Op(op) => {
                let operand = self
                    .function
                    .ty(data.args[op.info().shape.leading_operand()]);
                let (bits, carry) = op.evaluate(operand, self.function.ty(data.results[0]), &args);
                vec![bits, carry.into()]
            }
            InstKind::Special(_) => vec![self.thread],
            InstKind::Address(_) => vec![0],
            InstKind::Asm(_) => [2, 1]
                .map(|times| (times * args[0] + args[1]) & 0xFFFF_FFFF)
                .into(),
            InstKind::Store(access) => {
                self.output[(args[0] as usize + access.offset as usize) / 8] = args[1];
                Vec::new()
            }
            InstKind::Set(targets) => {
                self.write(targets, &args);
                Vec::new()
            }
            &InstKind::If { then, otherwise } => {
                return self.region(if args[0] == 1 { then } else { otherwise });
            }
            &InstKind::Loop { body, .. } => loop {
                self.write(&self.function.regions[body].params, &args);
                match self.region(body) {
                    (End::Repeat, next) if next[0] == 1 => args = next[1..].to_vec(),
                    (End::Repeat, last) => break last[1..].to_vec(),
                    leaving => return leaving,
                }
            },
            &InstKind::Block { label, body } => {
                self.write(&data.results, &args);
                match self.region(body) {
                    (end, _) if end == End::Yield || end == End::Exit(label) => Vec::new(),
                    leaving => return leaving,
                }
            }
            other => unreachable!("the generator makes no {other:?}"),
        };
        (End::Yield, results)
    }

    fn read(&self, values: &[Value]) -> Vec<u64> {
        let bits = |&value: &Value| {
            self.function
                .as_constant(value)
                .unwrap_or(self.values[value])
        };
        values.iter().map(bits).collect()
    }

    fn write(&mut self, values: &[Value], bits: &[u64]) {
        for (&value, &bits) in values.iter().zip(bits) {
            self.values[value] = bits;
        }
    }
}
