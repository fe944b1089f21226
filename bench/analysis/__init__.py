"""Throughput and buffer analysis, beside Kiter and SDF3."""
