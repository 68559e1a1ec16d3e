"""The PyMC engine: trajectories are summed out by a forward-algorithm scan."""
