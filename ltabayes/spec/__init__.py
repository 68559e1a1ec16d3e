"""What is to be fitted: the model description, its priors and symmetries, and simulation."""
