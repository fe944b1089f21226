//! Proofs about dataflow graphs: balance, liveness and buffer bounds.
