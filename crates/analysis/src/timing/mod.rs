//! Throughput, latency, and the trade between memory and throughput.
