"""The live hypergraph: a bounded, deterministic fold over the event log."""
