"""The Gibbs engine: trajectories are drawn by forward filtering and backward sampling."""
