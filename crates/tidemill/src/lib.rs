//! A dataflow system that proves a graph cannot deadlock, then runs it fast.
