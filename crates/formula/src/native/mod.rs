//! Programs as machine code, through Cranelift.

mod loops;
mod scalar;
mod vector;

use std::io;
use std::sync::{Arc, LazyLock, Mutex};

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;
use smallvec::SmallVec;
use tidemill_expr::Scalar;

use crate::program::Program;

/// A [`Program`] as a loop in machine code. Any number of threads may run it at once.
pub(crate) struct Kernel {
    /// The code reads its tables.
    program: Arc<Program>,
    entry: Entry,
    _memory: Memory,
}

/// Takes a count of firings, the addresses of the inputs and then of the outputs, and the cells.
/// Gives the count of firings before the first that fails.
type Entry = unsafe extern "C" fn(usize, *const *const u8, *mut u64) -> usize;

/// Where an output's tokens go.
pub enum Target<'a> {
    /// Numbers, in the machine's byte order. Truth values become 0 and 1.
    Bytes(&'a mut [u8]),
    /// Truth values.
    Truths(&'a mut [bool]),
}

impl Kernel {
    /// Compiles `program` for this processor.
    ///
    /// # Errors
    ///
    /// If Cranelift does not know the processor, or the system gives no executable memory.
    pub fn compile(program: Arc<Program>) -> io::Result<Kernel> {
        // An older processor may lack a vector instruction.
        let (entry, _memory) =
            generate(&program, vector::lanes(&program)).or_else(|_| generate(&program, 1))?;
        Ok(Kernel { program, entry, _memory })
    }

    /// Does `count` firings, or those before the first that fails, and says how many it did. Each
    /// of `cells` holds the [bits](tidemill_expr::Number::bits) of a number. Panics if a stream
    /// is too short.
    pub fn run(
        &self,
        count: usize,
        inputs: &[&[u8]],
        outputs: &mut [Target<'_>],
        cells: &mut [u64],
    ) -> usize {
        assert_eq!(outputs.len(), self.program.outputs.len());
        let inputs = inputs.iter().map(|bytes| (bytes.as_ptr(), bytes.len()));
        let outputs = outputs.iter_mut().zip(&self.program.outputs).map(|output| match output {
            (Target::Bytes(bytes), _) => (bytes.as_mut_ptr().cast_const(), bytes.len()),
            (Target::Truths(truths), stream) => {
                assert_eq!(stream.part, Scalar::Bool);
                (truths.as_mut_ptr().cast_const().cast(), truths.len())
            }
        });
        self.enter(count, inputs.chain(outputs), cells)
    }

    /// As [`run`](Self::run), for one input and one output with tokens of one size. Each token in
    /// `block` gives way to its result.
    pub fn run_in_place(&self, block: &mut [u8], cells: &mut [u64]) -> usize {
        let ([input], [output]) = (&self.program.inputs[..], &self.program.outputs[..]) else {
            panic!("it has one input and one output");
        };
        assert_eq!(input.token_bytes(), output.token_bytes());
        let stream = (block.as_mut_ptr().cast_const(), block.len());
        self.enter(block.len() / input.token_bytes(), [stream; 2].into_iter(), cells)
    }

    /// `streams` are borrowed slices, and those of the outputs may be written.
    fn enter(
        &self,
        count: usize,
        streams: impl Iterator<Item = (*const u8, usize)>,
        cells: &mut [u64],
    ) -> usize {
        let mut layouts = self.program.inputs.iter().chain(&self.program.outputs);
        let address = |(address, bytes): (*const u8, usize)| {
            assert!(layouts.next().is_some_and(|stream| bytes / stream.token_bytes() >= count));
            address
        };
        let addresses: SmallVec<[_; 16]> = streams.map(address).collect();
        assert!(layouts.next().is_none() && cells.len() == self.program.cells);
        #[allow(unsafe_code)]
        // SAFETY: the code lives as long as `self`. It touches only its cells, its tables, and
        // `count` tokens of each stream, at any alignment, and all of those are there.
        unsafe {
            (self.entry)(count, addresses.as_ptr(), cells.as_mut_ptr())
        }
    }
}

/// How many firings `program` does at a time. Panics if that does not compile.
#[cfg(test)]
pub(crate) fn lanes(program: &Program) -> usize {
    generate(program, vector::lanes(program)).map(|_| vector::lanes(program)).unwrap()
}

static HOST: LazyLock<Result<OwnedTargetIsa, String>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    let verifies = if cfg!(test) { "true" } else { "false" };
    for (flag, value) in
        [("opt_level", "speed"), ("enable_verifier", verifies), ("unwind_info", "false")]
    {
        flags.set(flag, value).map_err(|error| error.to_string())?;
    }
    cranelift_native::builder()?
        .finish(settings::Flags::new(flags))
        .map_err(|error| error.to_string())
});

fn generate(program: &Program, lanes: usize) -> io::Result<(Entry, Memory)> {
    let host = HOST.clone().map_err(io::Error::other)?;
    let names = cranelift_module::default_libcall_names();
    let mut memory = Memory(Mutex::new(Some(JITModule::new(JITBuilder::with_isa(host, names)))));
    let module = memory.module().as_mut().expect("it was just made");
    let mut context = module.make_context();
    loops::emit(program, lanes, &mut context.func, module.target_config());
    let id =
        module.declare_anonymous_function(&context.func.signature).map_err(io::Error::other)?;
    module.define_function(id, &mut context).map_err(io::Error::other)?;
    module.finalize_definitions().map_err(io::Error::other)?;
    #[allow(unsafe_code)]
    // SAFETY: `loops::emit` gave the function this signature, in the host's calling convention.
    let entry =
        unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
    Ok((entry, memory))
}

/// Owns a kernel's code. The lock is never taken: it only lets threads share the kernel.
struct Memory(Mutex<Option<JITModule>>);

impl Memory {
    fn module(&mut self) -> &mut Option<JITModule> {
        self.0.get_mut().expect("the lock is never taken")
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(module) = self.module().take() {
            #[allow(unsafe_code)]
            // SAFETY: the code is entered only through the kernel that owns this.
            unsafe {
                module.free_memory();
            }
        }
    }
}
