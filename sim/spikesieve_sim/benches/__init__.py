"""cocotb benches. `spikesieve_sim.icarus.simulate` runs them inside the simulator."""
