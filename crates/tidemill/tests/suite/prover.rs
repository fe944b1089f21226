//! `prover`.
