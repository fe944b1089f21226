"""Sample streams and single tokens, beside GNU Radio, FutureSDR and oneTBB."""
