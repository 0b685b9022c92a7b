"""Simulation and proofs of the gateware."""
